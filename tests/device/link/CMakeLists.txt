calrt_add_test_suite(link LIBRARIES calrt::device PRIVATE_OF device)
