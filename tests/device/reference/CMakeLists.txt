calrt_add_test_suite(reference
  LIBRARIES calrt_pack PkgConfig::calrt_hwy PRIVATE_OF device PROGRAMS calrt-pack)
