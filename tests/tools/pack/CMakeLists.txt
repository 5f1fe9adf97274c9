calrt_add_test_suite(pack LIBRARIES calrt_pack PROGRAMS calrt-pack calrt-inspect calrt-run)
if(TARGET test-pack)
  target_sources(test-pack PRIVATE ../../llm/text/tokenizer/varied_text.cpp)
endif()
