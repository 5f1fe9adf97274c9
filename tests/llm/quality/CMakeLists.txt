calrt_add_test_suite(quality LIBRARIES calrt::llm calrt::device PRIVATE_OF llm)
# The texts and tokenizers that the tokenizer itself is tested with.
calrt_add_sources(test-quality ${CMAKE_CURRENT_SOURCE_DIR}/../text/tokenizer/varied_text.cpp)
