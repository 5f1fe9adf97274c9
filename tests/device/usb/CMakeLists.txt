# ThreadSanitizer cannot see GLib's locks, and reports races inside umockdev.
if(NOT CALRT_WITH_USB OR NOT CALRT_BUILD_TOOLS OR CALRT_SANITIZE MATCHES thread)
  return()
endif()
pkg_check_modules(calrt_umockdev IMPORTED_TARGET umockdev-1.0)
if(NOT calrt_umockdev_FOUND)
  message(WARNING "The usb tests are left out: they need umockdev (libumockdev-dev)")
  return()
endif()

calrt_add_test_suite(usb
  LIBRARIES calrt::device PkgConfig::calrt_umockdev
  PRIVATE_OF device
  PROGRAMS calrt-run)
# What umockdev-wrapper does. AddressSanitizer must be told that it is not the first library.
set_property(TEST usb PROPERTY ENVIRONMENT_MODIFICATION
  LD_PRELOAD=path_list_prepend:libumockdev-preload.so.0
  ASAN_OPTIONS=path_list_append:verify_asan_link_order=0)
