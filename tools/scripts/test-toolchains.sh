#!/usr/bin/env bash
# Builds and tests with newer compilers and libraries than Debian 12 has, from conda-forge.
set -euo pipefail
# shellcheck source=tools/scripts/setup/common.sh
source "$(dirname "$0")/setup/common.sh"

usage() {
  cat <<'END'
Usage: tools/scripts/test-toolchains.sh [--quick] [TOOLCHAIN...] [SUITE...]
  --quick    optimises only the vector kernels, for a shorter build
  TOOLCHAIN  gcc13, gcc14 or clang, with newer libraries in that order; by default all three.
             Each is installed and built in build/toolchains.
  SUITE      builds and runs only these test suites
It needs micromamba. CMAKE_BUILD_PARALLEL_LEVEL limits the jobs.
Example: tools/scripts/test-toolchains.sh --quick clang logits manual
END
}

declare -A packages=(
  [gcc13]='gxx=13 fmt=9 spdlog=1.12 libhwy=1.1 cli11=2.4 libmicrohttpd=1.0.1'
  [gcc14]='gxx=14 fmt=11 spdlog=1.16 libhwy=1.2 cli11=2.6 libmicrohttpd'
  [clang]='clangxx fmt>=12 spdlog>=1.17 libhwy>=1.4 cli11>=2.7 libmicrohttpd'
)

flags='-O2 -DNDEBUG' toolchains=() suites=()
for word in "$@"; do
  case $word in
    --quick) flags=-O0 ;;
    -h | --help) usage && exit ;;
    gcc13 | gcc14 | clang) toolchains+=("$word") ;;
    -*) usage >&2 && exit 2 ;;
    *) suites+=("$word") ;;
  esac
done
((${#toolchains[@]})) || toolchains=(gcc13 gcc14 clang)
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
chosen=()
((${#suites[@]} == 0)) || chosen=(-R "^($(IFS='|' && echo "${suites[*]}"))\$")

command -v micromamba >/dev/null || { echo "This needs micromamba on PATH." >&2 && exit 1; }

for toolchain in "${toolchains[@]}"; do
  prefix=$PWD/build/toolchains/$toolchain/tools folder=build/toolchains/$toolchain/build
  recipe="${packages[$toolchain]} $(<tools/scripts/setup/conda-packages.txt)"
  if [[ $(cat "$prefix/recipe.txt" 2>/dev/null) != "$recipe" ]]; then
    say "Installing $toolchain into build/toolchains"
    rm -rf "$prefix" "$folder"
    # shellcheck disable=SC2086 # The packages are words.
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
      --file tools/scripts/setup/conda-packages.txt ${packages[$toolchain]}
    echo "$recipe" >"$prefix/recipe.txt"
  fi

  say "Building ($toolchain, $flags)"
  micromamba list --prefix "$prefix" |
    awk '$1 ~ /^(gxx|clangxx|fmt|spdlog|libhwy|cli11|libmicrohttpd)$/ { print $1, $2 }'
  (
    export PATH=$prefix/bin:$PATH CC=gcc CXX=g++
    [[ $toolchain != clang ]] || CC=clang CXX=clang++
    cmake --preset release -B "$folder" --log-level=WARNING -DCMAKE_PREFIX_PATH="$prefix" \
      -DCMAKE_CXX_FLAGS_RELEASE="$flags" >/dev/null
    ninja -C "$folder" -j "$jobs" -k 0 "${suites[@]/#/test-}"
    fail_on_warnings "$folder"
    run_tests "$folder" --parallel "$jobs" "${chosen[@]}"
  )
done
