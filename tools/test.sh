#!/usr/bin/env bash
# Installs what is missing, then builds, lints and tests. Here a compiler's warning is an error.
set -euo pipefail
# shellcheck source=tools/scripts/setup/common.sh
source "$(dirname "$0")/scripts/setup/common.sh"

usage() {
  cat <<'END'
Usage: tools/test.sh [--asan | --tsan | --coverage] [CTEST OPTIONS]
  (nothing)   the release build, the linters and the tests
  --asan      the tests under AddressSanitizer and UndefinedBehaviorSanitizer
  --tsan      the tests under ThreadSanitizer
  --coverage  the tests, and then the share of lines that they ran
Example: tools/test.sh --asan -R executor
END
}

preset=release
case ${1:-} in
  --asan | --tsan | --coverage) preset=${1#--} && shift ;;
  -h | --help) usage && exit ;;
esac

install_package_lists build test
install_python_tools
tools/scripts/fetch-model.sh >/dev/null || echo "The tests that need the real model will be skipped." >&2
tools/scripts/fetch-templates.sh >/dev/null || echo "The tests that need published templates will be skipped." >&2
tools/scripts/build-xgrammar.sh || echo "The tests of constraints will be skipped." >&2
folder=build/$preset
[[ $preset != release ]] || folder=build
# The Python package cannot load a sanitizer's runtime.
[[ $preset == ?san ]] || cmake --preset "$preset" --log-level=WARNING -DCALRT_BUILD_PYTHON=ON \
  -DPython_EXECUTABLE="$PWD/build/venv/bin/python" >/dev/null
build_preset "$preset"
fail_on_warnings "$folder"
[[ $preset != release ]] || tools/scripts/lint.sh

say "Testing ($preset)"
[[ $preset != coverage ]] || find build/coverage -name '*.gcda' -delete
run_tests "$folder" "$@"
[[ $preset != coverage ]] || python3 tools/scripts/line_coverage.py build/coverage
