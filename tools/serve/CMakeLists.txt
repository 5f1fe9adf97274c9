pkg_check_modules(calrt_microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.71)
calrt_add_program(serve)
target_link_libraries(calrt_serve PUBLIC calrt_llm_internal
  PRIVATE PkgConfig::calrt_microhttpd Threads::Threads)
