if(NOT CALRT_WITH_USB OR NOT CALRT_BUILD_TOOLS)
  calrt_skip_test_suite(usb "this build has no usb device, or no programs")
  return()
elseif(CALRT_SANITIZE MATCHES thread)
  calrt_skip_test_suite(usb "ThreadSanitizer cannot see GLib's locks inside umockdev")
  return()
endif()
pkg_check_modules(calrt_umockdev IMPORTED_TARGET umockdev-1.0)
if(NOT calrt_umockdev_FOUND)
  calrt_skip_test_suite(usb "it needs umockdev (libumockdev-dev)")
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
