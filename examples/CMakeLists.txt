# A project of its own, as yours would be:
#   cmake -G Ninja -S examples -B build/examples -DCMAKE_PREFIX_PATH=WHERE_CALRT_IS_INSTALLED
cmake_minimum_required(VERSION 3.25)
project(calrt_examples LANGUAGES C CXX)

find_package(calrt 0.1 REQUIRED)

add_executable(embed embed.cpp)
target_link_libraries(embed PRIVATE calrt::model)

add_executable(run_graph run_graph.cpp)
target_link_libraries(run_graph PRIVATE calrt::calrt calrt::device)

add_executable(chat chat.c)
target_link_libraries(chat PRIVATE calrt::c)

add_executable(check_kernel check_kernel.c)
target_link_libraries(check_kernel PRIVATE calrt::c)

find_package(doctest QUIET)
if(doctest_FOUND)
  add_executable(fake_device_test fake_device_test.cpp)
  target_link_libraries(fake_device_test PRIVATE calrt::llm calrt::device doctest::doctest)
endif()
