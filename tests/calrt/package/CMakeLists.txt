calrt_add_test_suite(package LIBRARIES calrt::llm PRIVATE_OF calrt)
