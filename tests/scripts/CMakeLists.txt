set(python ${PROJECT_SOURCE_DIR}/build/venv/bin/python)
if(NOT EXISTS ${python} OR CMAKE_CROSSCOMPILING)
  calrt_skip_test_suite(scripts "it needs a native build, and the build/venv of tools/test.sh")
  return()
endif()

add_executable(every-outcome every_outcome.cpp)
calrt_configure_target(every-outcome)
target_link_libraries(every-outcome PRIVATE calrt_test_harness)
set_target_properties(every-outcome PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
calrt_add_python_suite(scripts ${python} BUILD=${PROJECT_BINARY_DIR} CXX=${CMAKE_CXX_COMPILER})
add_dependencies(test-scripts every-outcome)
