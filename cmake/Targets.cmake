# The settings that every target of the project shares.

# A warning stops no user's build. It is kept, and tools/test.sh fails on it: -Werror there would
# compile everything again whenever the two take turns in one build folder.
function(calrt_handle_warnings target)
  if(CALRT_WARNINGS_AS_ERRORS)
    target_compile_options(${target} PRIVATE -Werror)
  elseif(CALRT_BUILD_TESTS)
    set(keep sh ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/keep-warnings.sh)
    foreach(launcher C_COMPILER_LAUNCHER CXX_COMPILER_LAUNCHER)
      set_property(TARGET ${target} PROPERTY ${launcher} ${keep} ${CMAKE_${launcher}})
    endforeach()
  endif()
endfunction()

function(calrt_configure_target target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES
    CXX_EXTENSIONS OFF
    POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    UNITY_BUILD ${CALRT_UNITY_BUILD}
    UNITY_BUILD_MODE GROUP)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
    # Options structs are filled in with designated initializers, a few fields at a time.
    -Wno-missing-field-initializers
    # GCC 12 reports overlaps inside std::string's own operator+ (GCC bug 105329).
    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
  calrt_handle_warnings(${target})
  if(CALRT_SANITIZE)
    target_compile_options(${target} PRIVATE
      -fsanitize=${CALRT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer
      # Instrumentation makes GCC's flow analysis report values that are initialised.
      $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
    target_link_options(${target} PUBLIC -fsanitize=${CALRT_SANITIZE})
  endif()
endfunction()

# Adds C++ files to a target, one unity group to a folder. Highway compiles a *_simd.cpp file once
# for each instruction set by including it again, so those stand alone and are always optimised.
# They fuse a product with a sum only where they say so, or the bits would depend on inlining.
function(calrt_add_sources target)
  target_sources(${target} PRIVATE ${ARGN})
  foreach(source IN LISTS ARGN)
    if(source MATCHES "_simd\\.cpp$")
      set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=off")
    else()
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
      string(MAKE_C_IDENTIFIER ${folder} group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()

# Adds every C++ file below the given folders.
function(calrt_add_folders target)
  foreach(folder IN LISTS ARGN)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/*.cpp)
    calrt_add_sources(${target} ${sources})
  endforeach()
endfunction()

# Makes one unit, `group`, of all below the given folders. Most of a small unit's time goes to the
# standard library's templates, so few units of some 3,000 lines each build far faster.
function(calrt_compile_together group)
  foreach(folder IN LISTS ARGN)
    file(GLOB_RECURSE sources ${folder}/*.cpp)
    list(FILTER sources EXCLUDE REGEX "_simd\\.cpp$")
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# For code that only reads options and prints reports: -O1 compiles it in a fifth less time.
function(calrt_optimise_less target)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
  if(CMAKE_CXX_FLAGS_${type} MATCHES "-O[23]")
    target_compile_options(${target} PRIVATE -O1)
  endif()
endfunction()

# Offers a library as calrt::<name>. Another project builds it only if it links it.
function(calrt_publish_library target name)
  add_library(calrt::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  if(NOT PROJECT_IS_TOP_LEVEL AND NOT CALRT_INSTALL)
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endfunction()

# Makes calrt::<name> from include/ and src/.
function(calrt_add_library target name)
  add_library(${target} STATIC)
  calrt_publish_library(${target} ${name})
  calrt_configure_target(${target})
  calrt_add_folders(${target} src)
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    PRIVATE src ${PROJECT_SOURCE_DIR}/calrt/internal)
  target_link_libraries(${target}
    PRIVATE fmt::fmt $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> Threads::Threads)
endfunction()

# The dependency rule, llm -> calrt <- device: of this project's libraries, `target` may link only
# those that follow. It sees only the headers of what it links, so the compiler does the rest.
function(calrt_check_dependencies target)
  get_target_property(libraries ${target} LINK_LIBRARIES)
  list(FILTER libraries INCLUDE REGEX "^calrt")
  list(TRANSFORM libraries REPLACE "^calrt::calrt$" calrt)
  list(REMOVE_ITEM libraries "" ${ARGN})
  if(libraries)
    message(FATAL_ERROR "${target} must not link ${libraries}; move what they share into calrt/")
  endif()
endfunction()
