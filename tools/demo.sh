#!/usr/bin/env bash
# Installs what is missing, builds, and answers a question with a real model on the CPU.
#   tools/demo.sh ["QUESTION"]
set -euo pipefail
# shellcheck source=tools/scripts/setup/common.sh
source "$(dirname "$0")/scripts/setup/common.sh"

case ${1:-} in
  -h | --help) echo 'Usage: tools/demo.sh ["QUESTION"]' && exit ;;
esac

question=${1:-Why is the sky blue?}

# Shows a command, and runs it.
show() {
  local word words=()
  for word in "$@"; do
    [[ $word =~ ^[[:alnum:]/.,_-]+$ ]] || word=${word@Q}
    words+=("$word")
  done
  say "${words[*]}"
  "$@"
}

install_package_lists build
# The model downloads during the build.
exec {download}< <(tools/scripts/fetch-model.sh)
trap wait EXIT
build_preset release --target calrt-inspect calrt-pack calrt-run

if ! read -r -u "$download" model; then
  say "Without the model, this runs a synthetic package on the fake device."
  show build/bin/calrt-inspect testdata/qwen3-shaped
  show build/bin/calrt-run testdata/qwen3-shaped --device fake --tokens 1,2,3 --max-new-tokens 16
  exit
fi

[[ -d build/smol ]] || show build/bin/calrt-pack "$model" build/smol
show build/bin/calrt-inspect build/smol
show build/bin/calrt-run build/smol --prompt "$question" --max-new-tokens 128
say "To go on: build/bin/calrt-run build/smol --chat"
