calrt_add_test_suite(inspect PROGRAMS calrt-inspect)
