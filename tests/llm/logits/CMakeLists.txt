calrt_add_test_suite(logits LIBRARIES calrt::llm PkgConfig::calrt_hwy PRIVATE_OF llm)
