#!/usr/bin/env bash
# Checks formatting, and lints the C++, the scripts and the Python. tools/test.sh runs this.
#   tools/scripts/lint.sh              everything
#   tools/scripts/lint.sh FOLDER...    only what lies below these folders, such as llm/src/plan
set -euo pipefail
# shellcheck source=tools/scripts/setup/common.sh
source "$(dirname "$(readlink -f "$0")")/setup/common.sh"

case ${1:-} in
  -h | --help) echo 'Usage: tools/scripts/lint.sh [FOLDER...]' && exit ;;
esac

folders=("$@")
((${#folders[@]})) || folders=(.ci calrt cmake device examples llm testdata tests tools)
for folder in "${folders[@]}"; do
  [[ -e $folder ]] || { echo "There is no $folder; give it from the repository's root." >&2 && exit 2; }
done

# Runs a command on the files that match a find(1) expression, if there are any.
for_files() {
  find "${folders[@]}" -type f -regextype posix-extended -regex "$1" -print0 |
    xargs -0 --no-run-if-empty "${@:2}"
}

# The release build compiles a folder or a few as one unit. Checking those same units parses the
# library headers once a unit instead of once a file.
units_to_tidy() {
  local unit folder
  sed -n 's/^ *"file": "\(.*\)",\?$/\1/p' build/compile_commands.json | sort -u |
    while IFS= read -r unit; do
      for folder in "${folders[@]}"; do
        if [[ $unit == "$PWD/$folder"* ]] || grep -qF "#include \"$PWD/$folder" "$unit"; then
          printf '%s\0' "$unit"
          break
        fi
      done
    done
}

# The libraries share one namespace, and a linker silently merges two types of one name.
check_type_names() {
  local twice
  twice=$(grep -rhoE --include='*.h' '^(class|struct|enum class) \w+( final)?( :.*| \{)' \
    calrt device llm | sed -E 's/^(enum )?\w+ (\w+).*/\2/' | sort | uniq -d)
  [[ -z $twice ]] || { echo "Two headers define a type of this name: $twice" >&2 && return 1; }
}

install_python_tools
cmake --preset release --log-level=WARNING >/dev/null

say "shellcheck, ruff, mypy"
check_type_names
for_files '.*(\.sh|\.ci/run|deb/(postinst|postrm|prerm))' shellcheck --external-sources
for_files '.*\.py' build/venv/bin/ruff check --quiet --no-cache
for_files '.*\.py' build/venv/bin/ruff format --check --quiet --no-cache
for_files '(examples|testdata|tools)/.*\.py' build/venv/bin/mypy --no-error-summary

# Each version has findings of its own, which must not keep a user's tests from running.
if [[ -z ${CI:-} && $(clang-format --version 2>&1) != *' version 14.'* ]]; then
  say "Skipping clang-format and clang-tidy: the code is kept to version 14, as in Debian 12"
  exit
fi
say "clang-format, clang-tidy"
for_files '.*\.(c|cpp|h)' clang-format --dry-run --Werror
units_to_tidy | xargs -0 --no-run-if-empty -n 1 -P "$(nproc)" \
  clang-tidy -p build --quiet --config-file=.clang-tidy --extra-arg=-fno-caret-diagnostics \
  --extra-arg=-Wno-unknown-warning-option
