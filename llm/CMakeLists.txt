calrt_add_library(calrt_llm llm)
target_link_libraries(calrt_llm
  PUBLIC calrt::calrt
  PRIVATE PkgConfig::calrt_hwy PkgConfig::calrt_pcre2 PkgConfig::calrt_utf8proc)
