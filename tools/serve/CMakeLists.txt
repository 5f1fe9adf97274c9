pkg_check_modules(calrt_microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.71)
calrt_add_program(serve)
target_link_libraries(calrt_serve PUBLIC calrt_llm_internal
  PRIVATE PkgConfig::calrt_microhttpd Threads::Threads)

# The page goes into the program as one string literal.
file(READ page/page.html html)
file(CONFIGURE OUTPUT page_html.inc CONTENT "R\"page(@html@)page\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/page.html)
target_include_directories(calrt_serve PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
