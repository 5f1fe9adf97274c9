#!/usr/bin/env bash
# Installs the baselines, builds calrt-bench, and prints the table of docs/performance.md.
set -euo pipefail
# shellcheck source=tools/scripts/setup/common.sh
source "$(dirname "$(readlink -f "$0")")/setup/common.sh"

usage() {
  cat <<'END'
Usage: tools/scripts/bench.sh [--json] [--schemas=FILE] [--chat-model=DIR] [SUITE...]
  Suites: sampler tiled step tracing reads busy drafts frames deploy link tokenizer reference
          speculation scaling
          conversations, which needs --chat-model
          llama, which compiles llama.cpp and takes 9 GB for its models, in about 20 minutes
          constraint, which needs both options (docs/performance.md)
  With none, it runs them all. What they need is installed into build/.
Example: tools/scripts/bench.sh sampler step
END
}

suites=()
arguments=()
schemas=../shared/schemas.jsonl
chat_model=../shared/models/qwen3
for word in "$@"; do
  case $word in
    -h | --help) usage && exit ;;
    --json) arguments+=(--json) ;;
    --schemas=*) schemas=$(cd "$OLDPWD" && realpath -e "${word#*=}") ;;
    --chat-model=*) chat_model=$(cd "$OLDPWD" && realpath -e "${word#*=}") ;;
    -*) usage >&2 && exit 2 ;;
    *) suites+=("$word") ;;
  esac
done
((${#suites[@]})) || suites=(all)
for suite in "${suites[@]}"; do arguments+=(--suite "$suite"); done

# Whether any of the given suites is to run.
wanted() {
  local suite
  for suite in all "$@"; do
    [[ " ${suites[*]} " != *" $suite "* ]] || return 0
  done
  return 1
}

# Debian 12 has no llama.cpp, so it comes from conda-forge. The build looks in this prefix.
install_llama_cpp() {
  local prefix=$PWD/build/llama.cpp build='cpu_*' installer
  [[ ! -f $prefix/include/llama.h ]] || return 0
  [[ $(uname -m) != x86_64 ]] || build='cpu_mkl*'
  for installer in micromamba mamba conda; do
    command -v "$installer" >/dev/null || continue
    say "Installing llama.cpp into build/llama.cpp (about 1 GB)"
    "$installer" create --yes --quiet --prefix "$prefix" --override-channels \
      --channel conda-forge "llama.cpp=9222=$build" >&2 && return
  done
  echo "llama.cpp is not installed, which takes micromamba, mamba or conda. Unless CMake finds" \
    "another copy, the baseline is a plain scalar sampler." >&2
}

# Gives calrt-bench's option a Python that has a peer, which is given as NAME==VERSION.
add_python_peer() {
  local option=$1 folder=build/${2/==/-}
  install_packages python3 python3-venv
  mkdir -p "$folder" && echo "$2" >"$folder/wanted.txt"
  install_python_environment "$folder/wanted.txt" "$folder" >&2
  arguments+=("$option" "$folder/bin/python")
}

# conda-forge's build has no AVX2, so the peer for a model's speed is compiled for this machine.
make_gguf_models() {
  local python=build/llama-cpp-python/bin/python folder=${CALRT_MODELS:-build/models}/gguf smol granite
  install_packages python3 python3-venv
  install_python_environment tools/scripts/setup/llama-requirements.txt build/llama-cpp-python >&2
  smol=$(tools/scripts/fetch-model.sh)
  granite=$(tools/scripts/fetch-model.sh granite)
  "$python" tools/scripts/make_gguf.py "$smol" "$folder" BF16 Q8_0 Q4_K_M >&2
  "$python" tools/scripts/make_gguf.py "$granite" "$folder" BF16 Q8_0 >&2
  arguments+=(--llama-cpp "$python" --gguf-models "$folder")
}

pack_model() {
  local source
  source=$(tools/scripts/fetch-model.sh)
  build_preset release --target calrt-pack >&2
  build/bin/calrt-pack "$source" build/bench-model --force --logits tiled >&2
  arguments+=(--packed-model build/bench-model)
}

install_package_lists build
if wanted sampler tiled; then install_llama_cpp; fi
if wanted constraint && [[ -f $schemas ]]; then
  tools/scripts/build-xgrammar.sh
  add_python_peer --llguidance llguidance==1.9.1
  arguments+=(--schemas "$schemas")
fi
if wanted llama; then make_gguf_models; fi
if wanted tokenizer; then
  # The library was rewritten for 1.0, so there is a baseline on each side of that.
  add_python_peer --python tokenizers==0.23.3
  add_python_peer --python tokenizers==1.0.0
fi
if wanted tokenizer reference speculation scaling; then pack_model; fi
[[ ! -d $chat_model ]] || arguments+=(--chat-model "$chat_model")
build_preset release --target calrt-bench >&2

say "Measuring on$(lscpu | sed -n 's/^Model name: */ /p' | head -n 1), $(nproc) cores"
# On a disk, since /tmp may be memory, where mapping the sparse weight files would fill them in.
TMPDIR=$PWD/build exec build/bin/calrt-bench "${arguments[@]}"
