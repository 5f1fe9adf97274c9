#!/usr/bin/env bash
# Cross-builds for AArch64, and runs tests under QEMU as a Raspberry Pi 5's CPU. It needs Debian.
set -euo pipefail
# shellcheck source=tools/scripts/setup/common.sh
source "$(dirname "$(readlink -f "$0")")/setup/common.sh"

usage() {
  cat <<'END'
Usage: tools/scripts/test-arm.sh [--quick] [SUITE...]
  --quick  optimises only the vector kernels, for a shorter build
  SUITE    a test suite that runs no program; by default logits, sampling, kernels and executor
Example: tools/scripts/test-arm.sh logits llm-tokenizer
END
}

work=$PWD/build/arm
arm_root=$work/root
libraries=(doctest-dev libfmt-dev libhwy-dev libpcre2-dev libspdlog-dev libutf8proc-dev
  libxxhash-dev nlohmann-json3-dev)

arm_apt() {
  "$1" -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)" \
    -o Dir::State::Lists="$work/apt/lists" -o Dir::State::status=/dev/null \
    -o Dir::Cache="$work/apt" "${@:2}"
}

# The libraries are unpacked, not installed, so that none of this machine's is replaced or removed.
# The cross compiler brings the C and C++ libraries.
fetch_libraries() {
  [[ -d $arm_root ]] && return
  say "Fetching the arm64 libraries into build/arm/root"
  local package shared
  rm -rf "$work/apt" && mkdir -p "$work"/apt/{lists/partial,debs}
  arm_apt apt-get update
  mapfile -t shared < <(arm_apt apt-cache depends --important "${libraries[@]}" |
    awk '/Depends: lib(fmt|hwy|pcre2|spdlog|utf8proc|xxhash)/ { print $2 }' | sort -u)
  (cd "$work/apt/debs" && arm_apt apt-get download "${libraries[@]}" "${shared[@]}")
  for package in "$work"/apt/debs/*.deb; do dpkg-deb --extract "$package" "$work/apt/root"; done
  mv "$work/apt/root" "$arm_root"
  rm -r "$work/apt"
}

options=()
case ${1:-} in
  --quick) options=(-DCMAKE_CXX_FLAGS_RELEASE=-O0) && shift ;;
  -h | --help) usage && exit ;;
esac
suites=("$@")
((${#suites[@]})) || suites=(logits sampling kernels executor)

install_packages cmake g++-aarch64-linux-gnu ninja-build pkg-config python3 qemu-user
fetch_libraries

say "Building for AArch64"
cmake --preset release -B "$work" --log-level=WARNING --toolchain "$PWD/cmake/aarch64.cmake" \
  -DCALRT_ARM_ROOT="$arm_root" -DCALRT_BUILD_TOOLS=OFF -DCALRT_WITH_USB=OFF "${options[@]}" \
  >/dev/null
cmake --build "$work" --parallel "$(nproc)" --target "${suites[@]/#/test-}"
fail_on_warnings "$work"

say "Testing under QEMU"
run_tests "$work" -R "^($(IFS='|' && echo "${suites[*]}"))\$"
