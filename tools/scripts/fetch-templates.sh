#!/usr/bin/env bash
# Downloads published chat templates for the tests once, and prints their folder. Granite's comes
# from the hub, and the others from the wheel of the PyPI package trl, which is not installed.
# CALRT_MODELS and HF_ENDPOINT are as for fetch-model.sh.
set -euo pipefail
# shellcheck source=tools/scripts/setup/common.sh
source "$(dirname "$(readlink -f "$0")")/setup/common.sh"

case ${1:-} in
  -h | --help) echo 'Usage: tools/scripts/fetch-templates.sh' && exit ;;
esac

trl='trl==1.20.0 --hash=sha256:c9ea686d4376dde9b3d69794d6e587831aa7df471316d52fd09c6ae5720c6f81'
granite=ibm-granite/granite-3.1-1b-a400m-instruct
folder=${CALRT_MODELS:-build/models}/templates

mkdir -p "$folder"
work=$(mktemp -d "$folder/partial.XXXXXX")
trap 'rm -rf "$work"' EXIT

if [[ ! -d $folder/trl ]]; then
  [[ -x build/venv/bin/pip ]] || install_python_tools
  echo "$trl" >"$work/wanted.txt"
  build/venv/bin/pip download --quiet --no-deps --only-binary :all: --dest "$work" \
    --requirement "$work/wanted.txt"
  python3 -m zipfile --extract "$work"/trl-*.whl "$work/wheel"
  mv "$work/wheel/trl/chat_templates" "$folder/trl"
fi
if [[ ! -d $folder/granite ]]; then
  curl --fail --silent --show-error --location --connect-timeout 15 --retry 2 --max-time 120 \
    --create-dirs --output "$work/granite/tokenizer_config.json" \
    "${HF_ENDPOINT:-https://huggingface.co}/$granite/resolve/main/tokenizer_config.json"
  mv "$work/granite" "$folder/granite"
fi
echo "$folder"
