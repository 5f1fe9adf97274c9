calrt_add_test_suite(limits LIBRARIES calrt_device calrt_llm
  PROGRAMS calrt-bench calrt-device calrt-inspect calrt-pack calrt-run calrt-serve)
if(NOT TARGET test-limits)
  return()
endif()
target_sources(test-limits PRIVATE ../serve/client.cpp)
