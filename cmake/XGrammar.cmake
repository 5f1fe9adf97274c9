# XGrammar, which constraints need and nothing else does. See docs/constraints.md.
option(CALRT_WITH_XGRAMMAR "Use XGrammar for constraints, if there is a copy" ON)
set(CALRT_XGRAMMAR_SOURCE "" CACHE PATH "XGrammar's source release, to build with CALRT")

# Gives `target` XGrammar, if there is one. Only `source` sees its headers.
function(calrt_use_xgrammar target source)
  if(NOT CALRT_WITH_XGRAMMAR)
    return()
  elseif(CALRT_XGRAMMAR_SOURCE)
    add_subdirectory(${PROJECT_SOURCE_DIR}/cmake/xgrammar xgrammar EXCLUDE_FROM_ALL)
    set(library calrt_xgrammar)
    set(archive $<TARGET_FILE:calrt_xgrammar>)
    set(headers ${CALRT_XGRAMMAR_SOURCE}/include ${CALRT_XGRAMMAR_SOURCE}/3rdparty/dlpack/include)
    set(notices ${CMAKE_CURRENT_BINARY_DIR}/xgrammar/notices)
  else()
    # Where tools/scripts/build-xgrammar.sh puts it, for every build of this checkout.
    set(prefix ${PROJECT_SOURCE_DIR}/build/xgrammar)
    find_library(CALRT_XGRAMMAR_LIBRARY libxgrammar.a HINTS ${prefix}/lib)
    find_path(CALRT_XGRAMMAR_INCLUDE xgrammar/xgrammar.h HINTS ${prefix}/include)
    if(NOT CALRT_XGRAMMAR_LIBRARY OR NOT CALRT_XGRAMMAR_INCLUDE)
      message(STATUS "CALRT: no XGrammar, so constraints are refused (docs/constraints.md)")
      return()
    endif()
    set(library ${CALRT_XGRAMMAR_LIBRARY})
    set(archive ${library})
    set(headers ${CALRT_XGRAMMAR_INCLUDE})
    set(notices ${headers}/../share/doc/xgrammar)
    file(STRINGS ${library} is_metered REGEX "^calrt_metered_new$" LIMIT_COUNT 1)
    if(NOT is_metered)
      message(WARNING "${library} was not built by cmake/xgrammar, so its work has no time limit "
        "and it prints its warnings. Do not give it constraints from people whom you do not trust.")
    endif()
  endif()

  list(TRANSFORM headers PREPEND -isystem)
  set_source_files_properties(${source} PROPERTIES
    COMPILE_DEFINITIONS CALRT_HAS_XGRAMMAR
    COMPILE_OPTIONS "${headers}")
  # Whoever links the static library needs this one too, so a copy is installed beside it.
  include(GNUInstallDirs)
  cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_LIBDIR BASE_DIRECTORY / OUTPUT_VARIABLE folder)
  if(NOT IS_ABSOLUTE ${CMAKE_INSTALL_LIBDIR})
    set(folder $<INSTALL_PREFIX>${folder})
  endif()
  target_link_libraries(${target} PRIVATE
    $<BUILD_INTERFACE:${library}> $<INSTALL_INTERFACE:${folder}/libcalrt_xgrammar.a>)
  set_target_properties(${target} PROPERTIES
    CALRT_XGRAMMAR_ARCHIVE ${archive}
    CALRT_XGRAMMAR_NOTICES ${notices})
endfunction()
