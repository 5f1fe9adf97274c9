calrt_add_test_suite(runtime LIBRARIES calrt::device)
