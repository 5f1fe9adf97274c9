calrt_add_library(calrt_device device)
target_link_libraries(calrt_device
  PUBLIC calrt::calrt
  PRIVATE PkgConfig::calrt_hwy PkgConfig::calrt_xxhash ${CMAKE_DL_LIBS})
calrt_add_folders(calrt_device internal)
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
