calrt_add_test_suite(executor LIBRARIES calrt::llm calrt::device)
