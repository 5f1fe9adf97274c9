calrt_add_test_suite(fake LIBRARIES calrt::device PRIVATE_OF device)
