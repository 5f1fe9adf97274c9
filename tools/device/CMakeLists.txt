# Not calrt_add_program(), whose library would have the device library's name.
file(GLOB sources CONFIGURE_DEPENDS *_command.cpp)
add_library(calrt_device_commands STATIC)
calrt_configure_target(calrt_device_commands)
calrt_add_sources(calrt_device_commands ${sources})
target_link_libraries(calrt_device_commands PUBLIC calrt_tools_common PRIVATE calrt_device_internal)

add_executable(calrt-device main.cpp)
calrt_configure_target(calrt-device)
target_link_libraries(calrt-device PRIVATE calrt_device_commands)
