# Conformance, plugins, dort, record and replay, and the registry: one suite, to build quickly.
calrt_add_test_suite(backends LIBRARIES calrt::device calrt::llm PRIVATE_OF device)

function(calrt_add_test_plugin name source)
  add_library(${name} MODULE ${source})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/device/include)
  target_compile_definitions(${name} PRIVATE ${ARGN})
  target_compile_options(${name} PRIVATE -Wall -Wextra -Wpedantic -Wconversion)
  calrt_handle_warnings(${name})
  set_target_properties(${name} PROPERTIES
    C_STANDARD 99
    C_EXTENSIONS OFF
    C_VISIBILITY_PRESET hidden
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
  add_dependencies(test-backends ${name})
endfunction()

calrt_add_test_plugin(formula-plugin ${PROJECT_SOURCE_DIR}/examples/plugin/formula_plugin.c)
calrt_add_test_plugin(future-plugin helpers/wrong_plugin.c ENTRY=calrt_plugin_entry)
calrt_add_test_plugin(no-plugin helpers/wrong_plugin.c ENTRY=something_else)
if(CALRT_SANITIZE)
  target_compile_options(formula-plugin PRIVATE -fsanitize=${CALRT_SANITIZE})
  target_link_options(formula-plugin PRIVATE -fsanitize=${CALRT_SANITIZE})
endif()

add_executable(dort-stand-in helpers/dort_stand_in.cpp ../../harness/formula.cpp)
calrt_configure_target(dort-stand-in)
target_compile_options(dort-stand-in PRIVATE -O0)
target_include_directories(dort-stand-in PRIVATE ../..)
target_link_libraries(dort-stand-in PRIVATE calrt::llm calrt_internal)
set_target_properties(dort-stand-in PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
add_dependencies(test-backends dort-stand-in)
