calrt_add_test_suite(capi LIBRARIES calrt::c calrt::device calrt::llm PROGRAMS calrt-inspect)
if(TARGET test-capi)
  add_executable(check-kernel ${PROJECT_SOURCE_DIR}/examples/check_kernel.c)
  target_link_libraries(check-kernel PRIVATE calrt::c)
  target_compile_options(check-kernel PRIVATE -Wall -Wpedantic -Wconversion)
  calrt_handle_warnings(check-kernel)
  if(CALRT_SANITIZE)
    # The library needs the sanitizers' run time for C++.
    set_target_properties(check-kernel PROPERTIES LINKER_LANGUAGE CXX)
  endif()
  set_target_properties(check-kernel PROPERTIES
    C_STANDARD 99
    C_EXTENSIONS OFF
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
  add_dependencies(test-capi check-kernel dort-stand-in)
endif()
