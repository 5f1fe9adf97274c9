calrt_add_test_suite(chat LIBRARIES calrt::llm calrt::device spdlog::spdlog PRIVATE_OF llm)
