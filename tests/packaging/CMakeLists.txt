# An instrumented build is not for installing.
if(NOT CALRT_INSTALL OR NOT CALRT_BUILD_TOOLS OR CALRT_SANITIZE
   OR CMAKE_CXX_FLAGS_RELEASE MATCHES "--coverage")
  return()
endif()
calrt_add_test_suite(packaging PROGRAMS calrt_installables)
target_compile_definitions(test-packaging PRIVATE
  "CALRT_CMAKE=\"${CMAKE_COMMAND}\""
  "CALRT_CC=\"${CMAKE_C_COMPILER}\""
  "CALRT_CXX=\"${CMAKE_CXX_COMPILER}\""
  "CALRT_LIBDIR=\"${CMAKE_INSTALL_LIBDIR}\"")
