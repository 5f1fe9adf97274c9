calrt_add_test_suite(inspect LIBRARIES calrt::llm PROGRAMS calrt-inspect)
