calrt_add_test_suite(reference
  LIBRARIES calrt_pack PRIVATE_OF device PROGRAMS calrt-pack)
