# Builds XGrammar's C++ library from its source release, CALRT_XGRAMMAR_SOURCE. Its own CMake files
# force -Werror, LTO and the Python bindings. This works alone, to install a copy, or inside CALRT.
cmake_minimum_required(VERSION 3.25)
project(xgrammar_for_calrt LANGUAGES CXX)

set(source ${CALRT_XGRAMMAR_SOURCE})
if(NOT EXISTS ${source}/include/xgrammar/xgrammar.h)
  message(FATAL_ERROR "CALRT_XGRAMMAR_SOURCE is '${source}', which is not XGrammar's source folder")
endif()

file(GLOB_RECURSE files ${source}/cpp/*.cc)
list(FILTER files EXCLUDE REGEX "/cpp/tvm_ffi/")
add_library(calrt_xgrammar STATIC ${files})
set_target_properties(calrt_xgrammar PROPERTIES
  OUTPUT_NAME xgrammar
  CXX_STANDARD 17
  POSITION_INDEPENDENT_CODE ON
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(calrt_xgrammar PRIVATE
  ${source}/include ${source}/3rdparty/picojson ${source}/3rdparty/dlpack/include)
target_compile_definitions(calrt_xgrammar PRIVATE
  NDEBUG XGRAMMAR_ENABLE_CPPTRACE=0 XGRAMMAR_ENABLE_INTERNAL_CHECK=0 XGRAMMAR_LOG_CUSTOMIZE=1)
target_compile_options(calrt_xgrammar PRIVATE -O2 -w -fno-lto -fmacro-prefix-map=${source}/=)

# XGrammar has no way to stop its work, but it allocates all the time. So its operator new becomes
# the function in llm/src/grammar/work_meter.cpp, which throws once the work is past its limits.
add_custom_command(TARGET calrt_xgrammar POST_BUILD VERBATIM
  COMMAND ${CMAKE_OBJCOPY} --redefine-sym _Znwm=calrt_metered_new $<TARGET_FILE:calrt_xgrammar>)

# The licences of all that is compiled in. picojson's is the comment that its header begins with.
set(notices ${PROJECT_BINARY_DIR}/notices)
file(COPY ${source}/LICENSE ${source}/NOTICE DESTINATION ${notices})
file(COPY ${source}/3rdparty/dlpack/LICENSE DESTINATION ${notices}/dlpack)
file(READ ${source}/3rdparty/picojson/picojson.h header)
string(FIND "${header}" "*/" end)
string(SUBSTRING "${header}" 0 ${end} licence)
file(WRITE ${notices}/picojson/LICENSE "${licence}*/\n")

if(PROJECT_IS_TOP_LEVEL)
  install(TARGETS calrt_xgrammar ARCHIVE DESTINATION lib)
  install(DIRECTORY ${source}/include/xgrammar ${source}/3rdparty/dlpack/include/dlpack
    DESTINATION include)
  install(DIRECTORY ${notices}/ DESTINATION share/doc/xgrammar)
endif()
