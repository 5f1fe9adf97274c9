calrt_add_test_suite(sampling LIBRARIES calrt::llm PkgConfig::calrt_hwy PRIVATE_OF llm)
