calrt_add_test_suite(calrt-serve LIBRARIES calrt_serve PROGRAMS calrt-serve calrt-pack calrt-device)
if(TARGET test-calrt-serve)
  add_dependencies(test-calrt-serve dort-stand-in)
endif()
