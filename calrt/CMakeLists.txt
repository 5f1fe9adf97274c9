calrt_add_library(calrt calrt)
calrt_add_folders(calrt internal)
calrt_compile_together(internal internal)
calrt_compile_together(runtime src/runtime src/base src/deploy src/trace)
# -lcalrt is the C library.
set_target_properties(calrt PROPERTIES OUTPUT_NAME calrt_core)
target_link_libraries(calrt PRIVATE spdlog::spdlog PkgConfig::calrt_utf8proc PkgConfig::calrt_xxhash)
if(NOT Iconv_IS_BUILT_IN)
  target_link_libraries(calrt PRIVATE ${Iconv_LIBRARIES})
endif()
target_compile_definitions(calrt PRIVATE CALRT_VERSION="${PROJECT_VERSION}")

# internal/ holds what the project's own libraries, tools and tests share. It is not installed.
add_library(calrt_internal INTERFACE)
target_include_directories(calrt_internal INTERFACE internal)
target_link_libraries(calrt_internal INTERFACE calrt fmt::fmt nlohmann_json::nlohmann_json)
