calrt_add_test_suite(model LIBRARIES calrt::model)
