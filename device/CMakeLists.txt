calrt_add_library(calrt_device device)
calrt_add_folders(calrt_device internal)
calrt_compile_together(link src/link src/calls)
calrt_compile_together(reference src/backends/reference internal)
calrt_compile_together(fake src/backends/fake src/backends/simulated src/builder src/conformance)
calrt_compile_together(registry src/registry src/backends/dort src/backends/plugin src/backends/replay)
target_link_libraries(calrt_device
  PUBLIC calrt::calrt
  PRIVATE PkgConfig::calrt_hwy PkgConfig::calrt_xxhash ${CMAKE_DL_LIBS})
target_include_directories(calrt_device PRIVATE internal)

if(CALRT_WITH_USB)
  pkg_check_modules(calrt_libusb REQUIRED IMPORTED_TARGET GLOBAL libusb-1.0)
  target_link_libraries(calrt_device PRIVATE PkgConfig::calrt_libusb)
endif()
target_compile_definitions(calrt_device PRIVATE CALRT_WITH_USB=$<BOOL:${CALRT_WITH_USB}>)

# Some builds of xxHash can choose their vector width at run time, which the link's checksums gain by.
include(CheckLibraryExists)
check_library_exists("${calrt_xxhash_LINK_LIBRARIES}" XXH3_64bits_withSeed_dispatch ""
  CALRT_XXHASH_DISPATCH)
target_compile_definitions(calrt_device PRIVATE
  CALRT_XXHASH_DISPATCH=$<BOOL:${CALRT_XXHASH_DISPATCH}>)

# internal/ holds what the project's tools share with this library. It is not installed.
add_library(calrt_device_internal INTERFACE)
target_include_directories(calrt_device_internal INTERFACE internal)
