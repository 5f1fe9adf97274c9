calrt_add_test_suite(grammar LIBRARIES calrt::llm calrt::device PRIVATE_OF llm)
