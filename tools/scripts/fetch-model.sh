#!/usr/bin/env bash
# Downloads SmolLM2-135M-Instruct (Apache-2.0, 270 MB) once, and prints its folder.
# CALRT_MODELS chooses where models are kept, and HF_ENDPOINT a mirror of the hub.
set -euo pipefail
# shellcheck source=tools/scripts/setup/common.sh
source "$(dirname "$(readlink -f "$0")")/setup/common.sh"

case ${1:-} in
  -h | --help) echo 'Usage: tools/scripts/fetch-model.sh' && exit ;;
esac

model=HuggingFaceTB/SmolLM2-135M-Instruct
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
