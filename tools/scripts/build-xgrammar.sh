#!/usr/bin/env bash
# Fetches XGrammar's source release by its hash, and builds it once into build/xgrammar.
set -euo pipefail
# shellcheck source=tools/scripts/setup/common.sh
source "$(dirname "$0")/setup/common.sh"

version=0.2.8
sha256=8305646fd2b319d6c3003f51a1665e54cbbe9cba1fb636bc41d0b46434ccbb80
prefix=$PWD/build/xgrammar

may_install=true
case ${1:-} in
  --no-apt) may_install=false ;;
  -h | --help)
    echo "Usage: tools/scripts/build-xgrammar.sh [--no-apt]"
    echo "Builds XGrammar $version into build/xgrammar, where every preset finds it."
    echo "With --no-apt it installs no Debian package. PYTHON chooses the interpreter."
    exit
    ;;
esac

recipe="$sha256 $(sha256sum <cmake/xgrammar/CMakeLists.txt)"
[[ $(cat "$prefix/recipe.txt" 2>/dev/null) != "$recipe" ]] || exit 0

! $may_install || install_packages binutils cmake g++ ninja-build python3 python3-venv
say "Building XGrammar $version into build/xgrammar (three minutes on one core)"
mkdir -p "$prefix"
work=$(mktemp -d "$PWD/build/xgrammar-XXXXXX")
trap 'rm -rf "$work"' EXIT

# Its makers publish the whole source only on PyPI. pip checks the hash before it runs any of it.
echo "xgrammar==$version --hash=sha256:$sha256" >"$work/requirements.txt"
# Inside pip's own build, PYTHONPATH would hide the new environment's packages.
PYTHONPATH='' "${PYTHON:-python3}" -m venv "$work/venv"
PYTHONPATH='' "$work/venv/bin/pip" download --quiet --no-deps --no-binary xgrammar --dest "$work" \
  --requirement "$work/requirements.txt" >&2
tar -xf "$work/xgrammar-$version.tar.gz" -C "$work"

cmake -S cmake/xgrammar -B "$work/build" -G Ninja --log-level=WARNING \
  -DCALRT_XGRAMMAR_SOURCE="$work/xgrammar-$version" -DCMAKE_INSTALL_PREFIX="$prefix" >/dev/null
cmake --build "$work/build" --parallel "$(nproc)" >&2
cmake --install "$work/build" >/dev/null
echo "$recipe" >"$prefix/recipe.txt"
