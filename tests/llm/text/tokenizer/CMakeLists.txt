calrt_add_test_suite(llm-tokenizer LIBRARIES calrt::llm)

# What testdata/tokenizers/compare.py runs.
add_executable(tokenizer-driver driver/main.cpp)
calrt_configure_target(tokenizer-driver)
target_link_libraries(tokenizer-driver PRIVATE calrt::llm)
set_target_properties(tokenizer-driver PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
