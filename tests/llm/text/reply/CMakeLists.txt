calrt_add_test_suite(reply LIBRARIES calrt::llm calrt::device PRIVATE_OF llm)
