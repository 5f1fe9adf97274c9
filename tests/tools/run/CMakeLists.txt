calrt_add_test_suite(run LIBRARIES calrt::device calrt_run PROGRAMS calrt-run calrt-device)
