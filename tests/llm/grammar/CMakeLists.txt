calrt_add_test_suite(grammar LIBRARIES calrt::llm calrt::device calrt_llm_internal PRIVATE_OF llm)
