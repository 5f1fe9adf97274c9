#!/usr/bin/env bash
# Tries agent frameworks at their defaults against a calrt-serve of the test's own, on loopback.
set -euo pipefail
suite=${1:+$(realpath -m -- "$1")/test-bin/test-calrt-serve}
# shellcheck source=tools/scripts/setup/common.sh
source "$(dirname "$(readlink -f "$0")")/setup/common.sh"

usage() {
  echo "Usage: tools/scripts/test-clients.sh [BUILD]"
  echo "BUILD is a folder in which the tests are built; by default they are built in build/."
}

case ${1:-} in
  -h | --help) usage && exit ;;
esac
if (($# > 1)) || [[ $suite && ! -x $suite ]]; then
  usage >&2 && exit 2
fi

install_python_environment tools/scripts/setup/clients-requirements.txt build/clients-venv
if [[ ! $suite ]]; then
  install_package_lists build test
  tools/scripts/build-xgrammar.sh
  build_preset release --target test-calrt-serve
  suite=build/test-bin/test-calrt-serve
fi
say "Agent frameworks"
"$suite" --no-skip --test-case='agent frameworks*'
