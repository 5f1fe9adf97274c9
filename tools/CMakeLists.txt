find_package(CLI11 REQUIRED)

add_library(calrt_tools_common STATIC)
calrt_configure_target(calrt_tools_common)
calrt_optimise_less(calrt_tools_common)
calrt_add_folders(calrt_tools_common common)
target_include_directories(calrt_tools_common PUBLIC .)
target_link_libraries(calrt_tools_common
  PUBLIC calrt::model calrt_internal
  PRIVATE CLI11::CLI11 spdlog::spdlog)

# Makes the program calrt-<name> from the current folder. All but main.cpp goes into the library
# calrt_<name>, which the program's tests link.
function(calrt_add_program name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(calrt_${name} STATIC)
  calrt_configure_target(calrt_${name})
  calrt_add_sources(calrt_${name} ${sources})
  target_link_libraries(calrt_${name} PUBLIC calrt_tools_common)

  add_executable(calrt-${name} main.cpp)
  calrt_configure_target(calrt-${name})
  target_link_libraries(calrt-${name} PRIVATE calrt_${name})
endfunction()

# Each folder with a CMakeLists.txt makes the program of its name.
file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(TRANSFORM programs REPLACE "/CMakeLists.txt$" "")
foreach(program IN LISTS programs)
  add_subdirectory(${program})
  if(TARGET calrt-${program})
    set_property(GLOBAL APPEND PROPERTY CALRT_PROGRAMS calrt-${program})
  endif()
endforeach()
