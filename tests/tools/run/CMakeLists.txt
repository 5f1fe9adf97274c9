calrt_add_test_suite(run LIBRARIES calrt::device PROGRAMS calrt-run calrt-device)
