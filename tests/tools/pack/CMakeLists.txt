calrt_add_test_suite(pack LIBRARIES calrt_pack PROGRAMS calrt-pack calrt-inspect)
