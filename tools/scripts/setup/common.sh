# Shared by the scripts. Source it; it moves to the repository's root.
# shellcheck shell=bash

cd "$(dirname "${BASH_SOURCE[0]}")/../../.." || exit 1

say() { printf '\n== %s\n' "$*" >&2; }

# Installs those of the given Debian packages that are missing.
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian: install your system's equivalents of $*" >&2
    return
  fi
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
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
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
