calrt_add_program(bench)
target_link_libraries(calrt_bench PRIVATE calrt_llm_internal calrt_pack PkgConfig::calrt_hwy
  Threads::Threads)

# The sampler's baseline is llama.cpp if it can be found. tools/scripts/bench.sh installs it into this prefix.
set(prefix ${PROJECT_BINARY_DIR}/llama.cpp)
find_path(CALRT_LLAMA_INCLUDE llama.h HINTS ${prefix}/include)
find_library(CALRT_LLAMA_LIBRARY llama HINTS ${prefix}/lib)
if(CALRT_LLAMA_INCLUDE AND CALRT_LLAMA_LIBRARY)
  target_compile_definitions(calrt_bench PRIVATE CALRT_HAVE_LLAMA_CPP)
  target_include_directories(calrt_bench SYSTEM PRIVATE ${CALRT_LLAMA_INCLUDE})
  target_link_libraries(calrt_bench PRIVATE ${CALRT_LLAMA_LIBRARY})
endif()
