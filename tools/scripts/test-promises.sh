#!/usr/bin/env bash
# Builds each release from git history, and tries what was made with it against today's build.
set -euo pipefail
caller=$PWD
# shellcheck source=tools/scripts/setup/common.sh
source "$(dirname "$(readlink -f "$0")")/setup/common.sh"

releases=(
  0e5099c
)
groups=(headers signatures examples suites c plugin link recordings packages flags json server
  scripts)

usage() {
  cat <<END
Usage: tools/scripts/test-promises.sh [--build DIR] [--release DIR] [GROUP...]
  --build DIR    today's build, used as it is; by default the release preset is built in build/
  --release DIR  a release's source, already built in DIR/build; by default each of
                 ${releases[*]} is built once in build/releases
Groups (all by default): ${groups[*]}
Example: tools/scripts/test-promises.sh link recordings
END
}

refuse() { echo "test-promises.sh: $*" >&2 && exit 2; }

# Prints the whole path of an option's folder, which must hold the given file.
folder_with() {
  (cd "$caller" && [[ $1 && -f $1/$2 ]] && realpath "$1") || refuse "'$1' has no $2; build it first"
}

unpack_release() {
  local commit=$1 folder=build/releases/$1
  [[ ! -d $folder ]] || return 0
  git cat-file -e "$commit^{commit}" 2>/dev/null ||
    refuse "release $commit is not in this checkout's history. In a shallow clone, run" \
      "'git fetch --unshallow'; or name a built copy of it with --release DIR"
  rm -rf "$folder.partial" && mkdir -p "$folder.partial"
  git archive "$commit" | tar -x -C "$folder.partial"
  mv "$folder.partial" "$folder"
}

build_release() {
  local folder=$1 packages
  [[ ! -f $folder/build/complete ]] || return 0
  mapfile -t packages < <(find "$folder/tools" -name build-packages.txt -exec cat {} +)
  install_packages "${packages[@]}"
  say "Building release ${folder##*/}"
  # A later compiler may warn of more.
  cmake -S "$folder" --preset release --log-level=WARNING -DCALRT_BUILD_TESTS=OFF \
    -DCALRT_WARNINGS_AS_ERRORS=OFF >/dev/null
  cmake --build "$folder/build" --parallel "$(nproc)" >&2
  touch "$folder/build/complete"
}

build='' folders=() chosen=()
while (($#)); do
  case $1 in
    -h | --help) usage && exit ;;
    --build) build=$(folder_with "${2:-}" bin/calrt-run) && shift || exit ;;
    --release) folders+=("$(folder_with "${2:-}" build/bin/calrt-run)") && shift || exit ;;
    *)
      [[ " ${groups[*]} " == *" $1 "* ]] || { usage >&2 && exit 2; }
      chosen+=("$1")
      ;;
  esac
  shift
done

if ((${#folders[@]} == 0)); then
  for commit in "${releases[@]}"; do
    unpack_release "$commit"
    build_release "build/releases/$commit"
    folders+=("$PWD/build/releases/$commit")
  done
fi
install_packages clang
if [[ -z $build ]]; then
  install_package_lists build test
  build_preset release --target calrt_installables calrt-bench >&2
  build=$PWD/build
fi

PYTHONPATH=tools/scripts exec python3 -B -m promises \
  --build "$build" --releases "${folders[@]}" --groups "${chosen[@]}"
