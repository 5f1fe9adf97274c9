calrt_add_test_suite(run LIBRARIES calrt::device calrt_run PROGRAMS calrt-run calrt-device calrt-inspect)
if(TARGET test-run AND CALRT_SANITIZE)
  target_compile_definitions(test-run PRIVATE CALRT_TEST_SANITIZED)
endif()
