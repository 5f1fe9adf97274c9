calrt_add_test_suite(capi LIBRARIES calrt::c calrt::device PROGRAMS calrt-inspect)
