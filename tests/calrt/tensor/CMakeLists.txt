calrt_add_test_suite(tensor LIBRARIES calrt::device)
