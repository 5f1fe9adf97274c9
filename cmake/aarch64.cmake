# A toolchain file for Debian's cross compiler. CALRT_ARM_ROOT is a folder into which the arm64
# libraries' packages are unpacked, as tools/scripts/test-arm.sh does.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)

set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES CALRT_ARM_ROOT)
set(CMAKE_FIND_ROOT_PATH ${CALRT_ARM_ROOT})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CALRT_ARM_ROOT})
set(ENV{PKG_CONFIG_LIBDIR} ${CALRT_ARM_ROOT}/usr/lib/aarch64-linux-gnu/pkgconfig)

# The compiler's C library comes first: its loader hangs with any other that is installed.
# QEMU keeps a record of every page ever mapped, about 100 MB for each fake device. -R makes it use
# addresses again, which bounds that.
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -cpu cortex-a76 -R 128G -L /usr/aarch64-linux-gnu -E
  LD_LIBRARY_PATH=/usr/aarch64-linux-gnu/lib:${CALRT_ARM_ROOT}/usr/lib/aarch64-linux-gnu)
