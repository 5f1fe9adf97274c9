calrt_add_test_suite(calrt-serve LIBRARIES calrt_serve PROGRAMS calrt-serve calrt-pack calrt-device)
