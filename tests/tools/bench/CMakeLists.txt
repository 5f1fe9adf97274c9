calrt_add_test_suite(bench LIBRARIES calrt_bench PROGRAMS calrt-bench calrt-device)
