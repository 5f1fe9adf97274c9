# The Python package, from the same libraries as everything else. See docs/python.md.
find_package(Python 3.10 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  message(FATAL_ERROR "The Python package needs Python 3.10 or later and its headers "
    "(on Debian: apt install python3-dev). To build without it: -DCALRT_BUILD_PYTHON=OFF")
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(calrt_python NOMINSIZE NOSTRIP PROTECT_STACK NB_SUPPRESS_WARNINGS)
calrt_configure_target(calrt_python)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
calrt_add_sources(calrt_python ${sources})
target_include_directories(calrt_python PRIVATE ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(calrt_python PRIVATE calrt::model calrt_internal
  calrt_device_internal calrt_llm_internal spdlog::spdlog)
target_link_options(calrt_python PRIVATE LINKER:--exclude-libs,ALL)

# With PYTHONPATH=<build>/python, `import calrt` gives this build and the checkout's own files.
set(package ${PROJECT_BINARY_DIR}/python/calrt)
set_target_properties(calrt_python PROPERTIES
  OUTPUT_NAME _native
  LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS calrt/*.py calrt/*.pyi calrt/py.typed)
foreach(file IN LISTS files)
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()

# Writes calrt/_native.pyi again. A test says when that is due.
add_custom_target(calrt_python_stubs VERBATIM
  COMMAND ${Python_EXECUTABLE} -m nanobind.stubgen --quiet --module calrt._native
    --import ${PROJECT_BINARY_DIR}/python --output-file ${CMAKE_CURRENT_SOURCE_DIR}/calrt/_native.pyi
  DEPENDS calrt_python)

if(SKBUILD)
  get_property(programs GLOBAL PROPERTY CALRT_PROGRAMS)
  install(TARGETS calrt_python DESTINATION calrt)
  install(TARGETS ${programs} DESTINATION ${SKBUILD_SCRIPTS_DIR})
  get_target_property(notices calrt_llm CALRT_XGRAMMAR_NOTICES)
  if(notices)
    install(DIRECTORY ${notices}/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses/xgrammar)
  endif()
endif()
