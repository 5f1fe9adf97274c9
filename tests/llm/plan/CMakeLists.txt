calrt_add_test_suite(plan LIBRARIES calrt::llm)
