find_package(doctest REQUIRED)

add_library(calrt_test_harness STATIC)
calrt_configure_target(calrt_test_harness)
calrt_add_folders(calrt_test_harness harness)
target_include_directories(calrt_test_harness PUBLIC .)
target_link_libraries(calrt_test_harness PUBLIC doctest::doctest calrt_internal Threads::Threads)
target_compile_definitions(calrt_test_harness PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
if(CALRT_SANITIZE)
  target_compile_definitions(calrt_test_harness PUBLIC CALRT_TEST_SANITIZED)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 22)
  # There doctest names a case by its line, which two files of one unit may share.
  target_compile_definitions(calrt_test_harness PUBLIC DOCTEST_COUNTER=__COUNTER__)
  target_compile_options(calrt_test_harness PUBLIC -Wno-c2y-extensions)
endif()
set_source_files_properties(harness/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(harness/paths.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON
  COMPILE_DEFINITIONS
    "CALRT_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";CALRT_BINARY_DIR=\"${PROJECT_BINARY_DIR}\"")

# Each suite leaves <name>.xml here, for tools/scripts/count_tests.py.
set(calrt_test_results ${PROJECT_BINARY_DIR}/test-results)
file(MAKE_DIRECTORY ${calrt_test_results})

set(calrt_suite_seconds 900)
if(CALRT_SANITIZE)
  set(calrt_suite_seconds 3600)
endif()

# Shows a suite that this build cannot have as skipped.
function(calrt_skip_test_suite name reason)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "SKIPPED: ${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION SKIPPED)
endfunction()

# Runs the Python files of the current folder with pytest, and the given variables. The target
# test-<name> is for what they need built.
function(calrt_add_python_suite name python)
  add_custom_target(test-${name})
  add_test(NAME ${name} COMMAND ${python} -B -m pytest -p no:cacheprovider -rs
    --junitxml=${calrt_test_results}/${name}.xml ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES
    TIMEOUT ${calrt_suite_seconds}
    SKIP_REGULAR_EXPRESSION "= [0-9]+ skipped(, [0-9]+ warnings?)? in [^\n]*\n$"
    ENVIRONMENT "CALRT_DEVICE=;${ARGN}")
endfunction()

# Makes the doctest program test-<name> from the C++ files of the current folder.
#   LIBRARIES  what it links
#   PRIVATE_OF libraries whose src/ and internal/ it may include
#   PROGRAMS   programs that it runs
function(calrt_add_test_suite name)
  cmake_parse_arguments(PARSE_ARGV 1 suite "" "" "LIBRARIES;PRIVATE_OF;PROGRAMS")
  if(suite_PROGRAMS AND NOT CALRT_BUILD_TOOLS)
    calrt_skip_test_suite(${name} "this build has no programs")
    return()
  endif()
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(test-${name})
  calrt_configure_target(test-${name})
  calrt_add_sources(test-${name} ${sources})
  set_target_properties(test-${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
  # Optimising test code costs more build time than it saves in running.
  target_compile_options(test-${name} PRIVATE -O0)
  target_link_libraries(test-${name} PRIVATE calrt_test_harness ${suite_LIBRARIES})
  foreach(library IN LISTS suite_PRIVATE_OF)
    target_include_directories(test-${name} PRIVATE
      ${PROJECT_SOURCE_DIR}/${library}/src ${PROJECT_SOURCE_DIR}/${library}/internal)
  endforeach()
  if(suite_PROGRAMS)
    add_dependencies(test-${name} ${suite_PROGRAMS})
  endif()
  add_test(NAME ${name} COMMAND test-${name} --results=${calrt_test_results}/${name}.xml)
  # A device that the developer has chosen is no device for tests.
  set_tests_properties(${name} PROPERTIES
    TIMEOUT ${calrt_suite_seconds} SKIP_RETURN_CODE 77 ENVIRONMENT CALRT_DEVICE=)
endfunction()

file(GLOB_RECURSE suites CONFIGURE_DEPENDS CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  if(NOT folder STREQUAL CMAKE_CURRENT_SOURCE_DIR)
    add_subdirectory(${folder})
  endif()
endforeach()
