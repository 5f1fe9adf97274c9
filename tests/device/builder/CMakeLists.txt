calrt_add_test_suite(builder LIBRARIES calrt::device calrt::llm)
