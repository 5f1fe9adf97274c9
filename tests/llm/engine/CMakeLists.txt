calrt_add_test_suite(engine LIBRARIES calrt::llm calrt::device PRIVATE_OF llm)
