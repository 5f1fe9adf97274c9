calrt_add_test_suite(generation LIBRARIES calrt::llm calrt::device PRIVATE_OF llm)
