#!/usr/bin/env bash
# Builds a wheel that carries its shared libraries and their licences, and prints its path.
set -euo pipefail
# shellcheck source=tools/scripts/setup/common.sh
source "$(dirname "$0")/setup/common.sh"

case ${1:-} in
  -h | --help)
    echo "Usage: tools/scripts/build-wheel.sh"
    echo "Builds build/dist/calrt-*.whl for python3, on Debian or Ubuntu."
    exit
    ;;
esac

install_package_lists build
install_packages python3 python3-dev python3-venv
install_python_environment tools/scripts/setup/wheel-requirements.txt build/wheel-venv
PATH=$PWD/build/wheel-venv/bin:$PATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

say "Building the wheel"
pip wheel --quiet --no-deps --no-build-isolation --wheel-dir "$work/plain" . >&2
auditwheel repair --wheel-dir "$work/repaired" "$work"/plain/*.whl 2>"$work/log" ||
  { cat "$work/log" >&2 && exit 1; }
wheel unpack --dest "$work/tree" "$work"/repaired/*.whl >/dev/null
tree=$(echo "$work"/tree/*)
licences=$(echo "$tree"/*.dist-info)/licenses

# Those that are compiled in, and those that auditwheel copied, with a hash in each name.
packages=(libcli11-dev nlohmann-json3-dev)
for library in "$tree"/calrt.libs/*; do
  owner=$(dpkg-query --search "/*/$(basename "$library" | sed -E 's/-[0-9a-f]{8}//')")
  packages+=("${owner%%:*}")
done
for package in "${packages[@]}"; do
  install -D -m 644 "/usr/share/doc/$package/copyright" "$licences/$package/copyright"
done
# Debian's files refer to the long licences and do not repeat them.
grep -rhoE '/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]' "$licences" | sort -u |
  xargs install -D -m 644 --target-directory "$licences/common-licenses"
site=$(echo build/wheel-venv/lib/*/site-packages)
install -D -m 644 "$site"/nanobind-*.dist-info/licenses/LICENSE "$licences/nanobind/LICENSE"
sed '/\*\//q' "$site/nanobind/ext/robin_map/include/tsl/robin_map.h" >"$licences/nanobind/robin_map"
{
  echo "The libraries are unmodified builds of these source packages (apt-get source NAME=VERSION):"
  # shellcheck disable=SC2016
  dpkg-query --show --showformat '${source:Package}=${source:Version}\n' "${packages[@]}" | sort -u
} >"$licences/SOURCES"

rm -rf build/dist
mkdir -p build/dist
wheel pack --dest-dir build/dist "$tree" >/dev/null
echo build/dist/*.whl
