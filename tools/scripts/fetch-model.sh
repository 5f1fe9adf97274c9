#!/usr/bin/env bash
# Downloads a model once, and prints its folder: SmolLM2-135M-Instruct (270 MB) or, with `granite`,
# granite-3.1-1b-a400m-instruct (2.7 GB). Both are under Apache-2.0.
# CALRT_MODELS chooses where models are kept, and HF_ENDPOINT a mirror of the hub.
set -euo pipefail
# shellcheck source=tools/scripts/setup/common.sh
source "$(dirname "$(readlink -f "$0")")/setup/common.sh"

usage='Usage: tools/scripts/fetch-model.sh [granite]'
case ${1:-} in
  '') model=HuggingFaceTB/SmolLM2-135M-Instruct ;;
  granite) model=ibm-granite/granite-3.1-1b-a400m-instruct ;;
  -h | --help) echo "$usage" && exit ;;
  *) echo "$usage" >&2 && exit 2 ;;
esac
folder=${CALRT_MODELS:-build/models}/${model#*/}

mkdir -p "$folder"
# The weights come last: their presence means that the folder is complete.
for file in config.json generation_config.json tokenizer.json tokenizer_config.json \
  model.safetensors; do
  [[ ! -f $folder/$file ]] || continue
  echo "Downloading $model/$file" >&2
  if ! curl --fail --silent --show-error --location --connect-timeout 15 --retry 2 \
    --speed-limit 1000 --speed-time 120 --output "$folder/$file.partial" \
    "${HF_ENDPOINT:-https://huggingface.co}/$model/resolve/main/$file"; then
    rm -f "$folder/$file.partial"
    echo "Cannot download $model; is there a network?" >&2
    exit 1
  fi
  mv "$folder/$file.partial" "$folder/$file"
done
echo "$folder"
