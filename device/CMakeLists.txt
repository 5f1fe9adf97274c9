calrt_add_library(calrt_device device)
target_link_libraries(calrt_device
  PUBLIC calrt::calrt
  PRIVATE PkgConfig::calrt_hwy PkgConfig::calrt_xxhash ${CMAKE_DL_LIBS})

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

# The reference device's package format, for the project's tools that write or recognise it.
add_library(calrt_reference_format INTERFACE)
target_include_directories(calrt_reference_format INTERFACE src)
target_link_libraries(calrt_reference_format INTERFACE calrt_device)
