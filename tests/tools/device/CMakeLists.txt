calrt_add_test_suite(calrt-device PROGRAMS calrt-device calrt-pack calrt-run)
if(TARGET test-calrt-device)
  add_dependencies(test-calrt-device formula-plugin dort-stand-in)
endif()
