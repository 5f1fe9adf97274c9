#!/usr/bin/env bash
# Installs this checkout beside onnxruntime, and prints the Python table of docs/performance.md.
set -euo pipefail
# shellcheck source=tools/scripts/setup/common.sh
source "$(dirname "$0")/setup/common.sh"

case ${1:-} in
  -h | --help) echo 'Usage: tools/scripts/bench-python.sh [run] [map]' && exit ;;
esac

install_package_lists build
install_packages python3 python3-dev python3-venv
install_python_environment tools/scripts/setup/bench-python-requirements.txt build/bench-python
say "Installing calrt into build/bench-python"
build/bench-python/bin/pip install --quiet .
PATH=$PWD/build/bench-python/bin:$PATH exec python tools/scripts/bench_python.py "$@"
