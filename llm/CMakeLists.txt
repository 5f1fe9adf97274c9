calrt_add_library(calrt_llm llm)
target_link_libraries(calrt_llm
  PUBLIC calrt::calrt
  PRIVATE PkgConfig::calrt_hwy PkgConfig::calrt_pcre2 PkgConfig::calrt_utf8proc)
calrt_use_xgrammar(calrt_llm src/grammar/byte_grammar.cpp)
calrt_add_folders(calrt_llm internal)
target_include_directories(calrt_llm PRIVATE internal)

# internal/ holds what the project's tools share with this library. It is not installed.
add_library(calrt_llm_internal INTERFACE)
target_include_directories(calrt_llm_internal INTERFACE internal)
