calrt_add_library(calrt_llm llm)
target_link_libraries(calrt_llm
  PUBLIC calrt::calrt
  PRIVATE PkgConfig::calrt_hwy PkgConfig::calrt_pcre2 PkgConfig::calrt_utf8proc)
calrt_use_xgrammar(calrt_llm src/grammar/byte_grammar.cpp)
get_target_property(xgrammar calrt_llm CALRT_XGRAMMAR_ARCHIVE)
if(NOT xgrammar)
  # These only write XGrammar's input.
  file(GLOB writers src/grammar/compiler.cpp src/grammar/schema_*.cpp src/grammar/regex_*.cpp)
  set_source_files_properties(${writers} src/grammar/bare_values.cpp src/grammar/character_set.cpp
    src/grammar/small_counts.cpp src/grammar/string_rules.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()
calrt_add_folders(calrt_llm internal)
calrt_compile_together(plan src/plan internal)
calrt_compile_together(executor src/executor src/logits src/quality src/sampling)
calrt_compile_together(engine src/engine src/schedule)
calrt_compile_together(chat src/text/chat src/text/reply)
target_include_directories(calrt_llm PRIVATE internal)

# internal/ holds what the project's tools share with this library. It is not installed.
add_library(calrt_llm_internal INTERFACE)
target_include_directories(calrt_llm_internal INTERFACE internal)
