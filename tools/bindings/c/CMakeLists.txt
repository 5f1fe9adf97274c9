# libcalrt.so. It holds its own copy of the C++ libraries, and shows only calrt/calrt.h.
add_library(calrt_c SHARED)
calrt_publish_library(calrt_c c)
calrt_configure_target(calrt_c)
# A program that links it need not be C++.
set_property(TARGET calrt_c PROPERTY INTERFACE_COMPILE_FEATURES "")

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
calrt_add_sources(calrt_c ${sources})

target_include_directories(calrt_c
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  PRIVATE ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(calrt_c PRIVATE calrt::model calrt_internal calrt_llm_internal
  spdlog::spdlog)
target_link_options(calrt_c PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# Clang leaves a sanitizer's run time for the program to bring.
if(NOT CALRT_SANITIZE)
  target_link_options(calrt_c PRIVATE LINKER:--no-undefined)
endif()
set_target_properties(calrt_c PROPERTIES
  OUTPUT_NAME calrt
  VERSION ${PROJECT_VERSION}
  SOVERSION 0  # It changes only if calrt.h breaks a program, whatever the project's version does.
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
