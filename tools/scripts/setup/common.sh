# Shared by the scripts. Source it; it moves to the repository's root.
# shellcheck shell=bash

cd "$(dirname "${BASH_SOURCE[0]}")/../../.." || exit 1

say() { printf '\n== %s\n' "$*" >&2; }

# Stops on a system whose packages cannot build CALRT. Takes its os-release file and its word size.
check_system() {
  local system problem=''
  # shellcheck source=/dev/null
  system=$(source "$1" && echo "${ID:-} ${VERSION_ID:-}")
  case $system in
    debian\ [89] | debian\ 1[01] | ubuntu\ 1?.* | ubuntu\ 2[0-2].*)
      problem="The packages of $system are too old for CALRT, which needs CMake 3.25 and g++ 12." ;;
  esac
  (($2 == 64)) || problem="CALRT needs a 64-bit system, and this one has $2 bits."
  [[ $problem ]] || return 0
  echo "$problem" >&2
  echo "Use Debian 12, Ubuntu 24.04, a 64-bit Raspberry Pi OS 12, or later. docs/building.md has" \
    "a way to build with tools from conda-forge." >&2
  return 1
}

# Installs those of the given Debian packages that are missing.
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian: install your system's equivalents of $*" >&2
    return
  fi
  check_system /etc/os-release "$(getconf LONG_BIT)" || exit
  local package missing=() root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || root=(sudo)
  say "Installing ${missing[*]}"
  "${root[@]}" apt-get update -qq
  "${root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null && return
  echo "They could not be installed. On Ubuntu some are in universe: add-apt-repository universe" >&2
  exit 1
}

# Installs the packages of lists in tools/scripts/setup, such as "build" for build-packages.txt.
install_package_lists() {
  local list packages=()
  for list in "$@"; do
    mapfile -t -O "${#packages[@]}" packages <"tools/scripts/setup/$list-packages.txt"
  done
  install_packages "${packages[@]}"
}

# Makes a Python environment hold what a file lists. Takes the file, then the folder.
install_python_environment() {
  local wanted=$1 folder=$2 installed=$2/installed.txt
  cmp -s "$wanted" "$installed" && return
  say "Installing Python tools into $folder"
  python3 -m venv "$folder"
  "$folder/bin/pip" install --quiet --requirement "$wanted"
  cp "$wanted" "$installed"
}

install_python_tools() {
  install_python_environment tools/scripts/setup/test-requirements.txt build/venv
}

# Configures a CMake preset and builds it; further arguments go to the build.
build_preset() {
  local preset=$1
  shift
  say "Building ($preset)"
  cmake --preset "$preset" --log-level=WARNING >/dev/null
  cmake --build --preset "$preset" --parallel "$(nproc)" "$@"
}

# Prints the warnings that a build folder's objects were compiled with, and fails if there are any.
fail_on_warnings() (
  cd "$1" || exit
  local kept status=0
  while read -r kept; do
    grep -qsF '[-W' "$kept" || continue
    cat "$kept" >&2
    status=1
  done < <(ninja -t targets all | sed -n 's/\.o: .*/.o.warnings/p')
  ((status == 0)) || echo "The compiler gave the warnings above, which the tests take as errors." >&2
  exit "$status"
)

# Runs a build folder's tests, and counts their cases. Further arguments go to ctest.
run_tests() {
  local folder=$1 status=0
  shift
  rm -f "$folder"/test-results/*.xml
  ctest --test-dir "$folder" --output-on-failure --no-tests=error --parallel "$(nproc)" \
    --output-junit test-results/CTest.xml "$@" || status=$?
  python3 tools/scripts/count_tests.py "$folder/test-results"
  return "$status"
}
