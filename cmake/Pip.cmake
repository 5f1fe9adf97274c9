# A build that pip starts. Its user has read no manual, so all that is missing is named at once, and
# XGrammar is fetched.
find_package(PkgConfig QUIET)
set(missing)
if(NOT PKG_CONFIG_FOUND)
  list(APPEND missing pkg-config)
endif()

# Adds a Debian package to `missing` unless CMake or pkg-config knows its library by `name`.
function(calrt_look_for name debian_package)
  find_package(${name} CONFIG QUIET)
  if(NOT ${name}_FOUND AND PKG_CONFIG_FOUND)
    execute_process(COMMAND ${PKG_CONFIG_EXECUTABLE} --exists ${name} RESULT_VARIABLE status)
  endif()
  if(NOT ${name}_FOUND AND NOT status EQUAL 0)
    set(missing ${missing} ${debian_package} PARENT_SCOPE)
  endif()
endfunction()

calrt_look_for(CLI11 libcli11-dev)
calrt_look_for(fmt libfmt-dev)
calrt_look_for(libedit libedit-dev)
calrt_look_for(libhwy libhwy-dev)
calrt_look_for(libmicrohttpd libmicrohttpd-dev)
calrt_look_for(libpcre2-8 libpcre2-dev)
calrt_look_for(libutf8proc libutf8proc-dev)
calrt_look_for(libxxhash libxxhash-dev)
calrt_look_for(nlohmann_json nlohmann-json3-dev)
calrt_look_for(spdlog libspdlog-dev)
if(NOT DEFINED CALRT_WITH_USB OR CALRT_WITH_USB)
  calrt_look_for(libusb-1.0 libusb-1.0-0-dev)
endif()
find_package(Python QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python_Development.Module_FOUND)
  list(APPEND missing python3-dev)
endif()
if(missing)
  list(JOIN missing " " missing)
  message(FATAL_ERROR "CALRT is built from source, and some development packages are missing. "
    "On Debian or Ubuntu:\n  sudo apt install ${missing}\n"
    "Or install a wheel, which needs none of them (docs/python.md).")
endif()

if((NOT DEFINED CALRT_WITH_XGRAMMAR OR CALRT_WITH_XGRAMMAR) AND NOT CALRT_XGRAMMAR_SOURCE)
  cmake_path(GET CMAKE_COMMAND PARENT_PATH cmake_folder)
  cmake_path(GET CMAKE_MAKE_PROGRAM PARENT_PATH ninja_folder)
  execute_process(RESULT_VARIABLE status COMMAND ${CMAKE_COMMAND} -E env
    PYTHON=${Python_EXECUTABLE} "PATH=${cmake_folder}:${ninja_folder}:$ENV{PATH}"
    bash ${PROJECT_SOURCE_DIR}/tools/scripts/build-xgrammar.sh --no-apt)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "XGrammar, which constraints need, could not be fetched and built. "
      "Give pip one of these:\n  -C cmake.define.CALRT_XGRAMMAR_SOURCE=/its/source/folder\n"
      "  -C cmake.define.CALRT_WITH_XGRAMMAR=OFF")
  endif()
endif()
