# cmake --install. Its components are "libraries", "programs" and "docs".
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/calrt)
set(staging ${PROJECT_BINARY_DIR}/installed-files)
add_custom_target(calrt_installables)

# A .pc file finds its folders from its own, so that an installed tree can be moved.
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR
  BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR} OUTPUT_VARIABLE include_from_lib)

# Installs a library with its headers, its part of the CMake package, and <MODULE>.pc.
function(calrt_install_library target)
  cmake_parse_arguments(PARSE_ARGV 1 pc "" "MODULE;DESCRIPTION;LIBS" "REQUIRES")
  get_target_property(component ${target} EXPORT_NAME)
  get_target_property(folder ${target} SOURCE_DIR)
  add_dependencies(calrt_installables ${target})

  install(TARGETS ${target} EXPORT calrt-${component}
    ARCHIVE COMPONENT libraries
    LIBRARY COMPONENT libraries
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(DIRECTORY ${folder}/include/ TYPE INCLUDE COMPONENT libraries)
  install(EXPORT calrt-${component} NAMESPACE calrt:: FILE ${component}-targets.cmake
    DESTINATION ${cmake_folder} COMPONENT libraries)

  list(JOIN pc_REQUIRES ", " pc_REQUIRES)
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/calrt.pc.in ${staging}/${pc_MODULE}.pc @ONLY)
  install(FILES ${staging}/${pc_MODULE}.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT libraries)
endfunction()

# The C++ libraries are static, so whatever they link, their users must link too.
set(core "calrt-core = ${PROJECT_VERSION}")
set(core_libraries "-lcalrt_core -pthread")
if(NOT Iconv_IS_BUILT_IN)
  string(APPEND core_libraries " ${Iconv_LIBRARIES}")
endif()
calrt_install_library(calrt MODULE calrt-core
  DESCRIPTION "Calbin packages and the runtime (C++20)"
  LIBS ${core_libraries}
  REQUIRES fmt spdlog libutf8proc libxxhash)
set(libusb)
if(CALRT_WITH_USB)
  set(libusb libusb-1.0)
endif()
calrt_install_library(calrt_device MODULE calrt-device
  DESCRIPTION "CALRT's devices (C++20)"
  LIBS "-lcalrt_device -ldl"
  REQUIRES ${core} libhwy ${libusb})
set(components calrt device)
if(CALRT_BUILD_LLM)
  set(llm_libraries -lcalrt_llm)
  get_target_property(xgrammar calrt_llm CALRT_XGRAMMAR_ARCHIVE)
  if(xgrammar)
    string(APPEND llm_libraries " -lcalrt_xgrammar")
    install(FILES ${xgrammar} TYPE LIB RENAME libcalrt_xgrammar.a COMPONENT libraries)
    get_target_property(notices calrt_llm CALRT_XGRAMMAR_NOTICES)
    install(DIRECTORY ${notices}/
      DESTINATION ${CMAKE_INSTALL_DOCDIR}/xgrammar COMPONENT docs OPTIONAL)
  endif()
  calrt_install_library(calrt_llm MODULE calrt-llm
    DESCRIPTION "CALRT's language-model engine (C++20)"
    LIBS ${llm_libraries}
    REQUIRES ${core} libhwy libpcre2-8)
  calrt_install_library(calrt_model MODULE calrt-model
    DESCRIPTION "A language model on a device, in one step (C++20)"
    LIBS -lcalrt_model
    REQUIRES "calrt-llm = ${PROJECT_VERSION}" "calrt-device = ${PROJECT_VERSION}")
  calrt_install_library(calrt_c MODULE calrt DESCRIPTION "CALRT's C API" LIBS -lcalrt)
  list(APPEND components llm model c)
endif()

configure_file(cmake/calrt-config.cmake.in ${staging}/calrt-config.cmake @ONLY)
write_basic_package_version_file(${staging}/calrt-config-version.cmake
  COMPATIBILITY SameMajorVersion)
install(FILES ${staging}/calrt-config.cmake ${staging}/calrt-config-version.cmake
  DESTINATION ${cmake_folder} COMPONENT libraries)

get_property(programs GLOBAL PROPERTY CALRT_PROGRAMS)
# The baseline's library is not installed, and the program would not start without it.
if(CALRT_LLAMA_INCLUDE AND CALRT_LLAMA_LIBRARY AND calrt-bench IN_LIST programs)
  list(REMOVE_ITEM programs calrt-bench)
  install(CODE "message(WARNING \"calrt-bench is left out, since this build links it to llama.cpp\")"
    COMPONENT programs)
endif()
if(programs)
  add_dependencies(calrt_installables ${programs})
  install(TARGETS ${programs} COMPONENT programs)
endif()

# Laid out as in the repository, so that the pages' links work.
install(FILES README.md LICENSE TYPE DOC COMPONENT docs)
install(FILES LICENSE TYPE DOC RENAME copyright COMPONENT docs)
install(DIRECTORY docs examples TYPE DOC COMPONENT docs)
install(FILES testdata/README.md DESTINATION ${CMAKE_INSTALL_DOCDIR}/testdata COMPONENT docs)
install(DIRECTORY testdata/qwen3-shaped testdata/small-llm testdata/two-inputs
  DESTINATION ${CMAKE_INSTALL_DOCDIR}/testdata COMPONENT docs)
