# The CMakeLists.txt of a project that fetches CALRT; tools/scripts/test-packaging.sh copies and builds it.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES C CXX)

include(FetchContent)
FetchContent_Declare(calrt GIT_REPOSITORY ${REPOSITORY} GIT_TAG ${COMMIT})
FetchContent_MakeAvailable(calrt)

if(CALRT_BUILD_LLM)
  add_executable(embed ${calrt_SOURCE_DIR}/examples/embed.cpp)
  target_link_libraries(embed PRIVATE calrt::model)
  add_executable(chat ${calrt_SOURCE_DIR}/examples/chat.c)
  target_link_libraries(chat PRIVATE calrt::c)
else()
  add_executable(run_graph ${calrt_SOURCE_DIR}/examples/run_graph.cpp)
  target_link_libraries(run_graph PRIVATE calrt::calrt calrt::device)
endif()
