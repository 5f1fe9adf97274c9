# cpack makes one Debian package of all that cmake --install installs, and of the services.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_VENDOR "The CALRT authors")
set(CPACK_PACKAGE_CONTACT ${CPACK_PACKAGE_VENDOR})
set(CPACK_PACKAGE_DESCRIPTION
  "CALRT runs compiled models on Calculet NPUs. This package holds its programs,
its C library, its static C++ libraries with their headers, and its manual.")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES /\\.git/ ${PROJECT_SOURCE_DIR}/build/)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")

# Only those who link the C++ libraries need these.
set(for_linking libfmt-dev libhwy-dev libpcre2-dev libspdlog-dev libutf8proc-dev libxxhash-dev)
if(CALRT_WITH_USB)
  list(APPEND for_linking libusb-1.0-0-dev)
endif()
list(APPEND for_linking pkg-config)
list(JOIN for_linking ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS)

# The units name paths in /usr and /etc, so a plain cmake --install leaves this component out.
if(CALRT_BUILD_TOOLS)
  set(deb ${CMAKE_CURRENT_LIST_DIR}/deb)
  install(FILES ${deb}/calrt-serve.service ${deb}/calrt-device.service
    DESTINATION /usr/lib/systemd/system COMPONENT services EXCLUDE_FROM_ALL)
  install(FILES ${deb}/serve.conf ${deb}/device.conf
    DESTINATION /etc/calrt COMPONENT services EXCLUDE_FROM_ALL)
  set(CPACK_INSTALL_CMAKE_PROJECTS
    ${PROJECT_BINARY_DIR} ${PROJECT_NAME} ALL /
    ${PROJECT_BINARY_DIR} ${PROJECT_NAME} services /)
  set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${deb}/conffiles ${deb}/postinst ${deb}/prerm ${deb}/postrm)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS passwd)
endif()

include(CPack)
