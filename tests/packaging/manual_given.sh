# Sourced before a page's commands, with the page as $0: what its reader is taken to have.
# shellcheck shell=bash
set -eo pipefail
trap 'echo "$0:$LINENO: failed: $BASH_COMMAND" >&2' ERR

model=build/models/SmolLM2-135M-Instruct

python3() { "$PYTHON" "$@"; }
cc() { PATH=$WHOLE_PATH "$CC" "$@"; }
c++() { PATH=$WHOLE_PATH "$CXX" "$@"; }
pkg-config() { PATH=$WHOLE_PATH command pkg-config "$@"; }
cmake() { [[ $* == "--build build --target $4" && -x build/bin/$4 ]]; }

# A server starts in the background and on a free port, and curl reaches no other.
calrt-serve() {
  local words=() line
  port=8080
  while (($#)); do
    if [[ $1 == --port ]]; then port=$2 && shift; else words+=("$1"); fi
    shift
  done
  read -r line < <(command calrt-serve "${words[@]}" --port 0)
  true_port=${line##*:}
  curl --retry 30 --retry-delay 1 "http://127.0.0.1:$port/health"
}
build/bin/calrt-serve() { calrt-serve "$@"; }
curl() {
  [[ $true_port && $* == *"http://127.0.0.1:$port/"* ]] &&
    command curl --fail --silent --show-error --connect-to "::127.0.0.1:$true_port" "$@"
}

# Takes a folder, and the bytes of its graph's input and output.
kernel() {
  PYTHONPATH=$ROOT/tests/tools/run python3 -Bc \
    "import kernel_rig; kernel_rig.make_package('$1', $2, $3)"
}

case $0 in
  docs/packing.md | docs/weight-files.md) ;;
  *) calrt-pack $model build/smol >/dev/null ;;
esac

case $0 in
  docs/commands.md)
    kernel resize 32768 131072
    dd if=/dev/zero of=x.bin bs=32768 count=1 status=none
    ;;
  docs/confirming.md)
    mkdir packages
    cp -r testdata/qwen3-shaped packages/qwen3
    ;;
  docs/constraints.md)
    echo '{"type": "object", "properties": {"name": {"type": "string"}}}' >city.json
    echo 'root ::= [0-9] "+" [0-9]' >sum.ebnf
    ;;
  docs/embedding.md)
    "$CMAKE" --install "$BUILD" --component libraries --prefix "$PWD/.local" >/dev/null
    PKG_CONFIG_PATH=$(echo "$PWD"/.local/lib*/pkgconfig)
    export PKG_CONFIG_PATH
    ;;
  docs/kernels.md) kernel resize 32768 131072 ;;
  docs/quality.md)
    mv build/smol compiled
    mv build/models .
    echo 'The sky is blue because the air scatters blue light the most.' >text.txt
    ;;
  docs/weight-files.md) cp testdata/weight-files/chat.gguf SmolLM2-135M-Instruct-Q4_K_M.gguf ;;
esac
