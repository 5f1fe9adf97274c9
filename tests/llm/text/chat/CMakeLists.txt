calrt_add_test_suite(chat LIBRARIES calrt::llm PRIVATE_OF llm)
