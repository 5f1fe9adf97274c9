if(NOT CALRT_INSTALL OR NOT CALRT_BUILD_TOOLS OR CALRT_SANITIZE
   OR CMAKE_CXX_FLAGS_RELEASE MATCHES "--coverage")
  calrt_skip_test_suite(packaging "this build is not for installing")
  calrt_skip_test_suite(manual "this build is not for installing")
  return()
endif()
calrt_add_test_suite(packaging PROGRAMS calrt_installables)
target_compile_definitions(test-packaging PRIVATE
  "CALRT_CMAKE=\"${CMAKE_COMMAND}\""
  "CALRT_CC=\"${CMAKE_C_COMPILER}\""
  "CALRT_CXX=\"${CMAKE_CXX_COMPILER}\""
  "CALRT_LIBDIR=\"${CMAKE_INSTALL_LIBDIR}\"")

set(python ${PROJECT_SOURCE_DIR}/build/venv/bin/python)
if(EXISTS ${python})
  get_target_property(xgrammar calrt_llm CALRT_XGRAMMAR_ARCHIVE)
  calrt_add_python_suite(manual ${python} BUILD=${PROJECT_BINARY_DIR} CMAKE=${CMAKE_COMMAND}
    CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER} HAS_XGRAMMAR=$<BOOL:${xgrammar}>)
  add_dependencies(test-manual calrt_installables)
else()
  calrt_skip_test_suite(manual "no build/venv; run tools/test.sh")
endif()
