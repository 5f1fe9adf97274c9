#!/usr/bin/env bash
# Installs the wheel, and the last commit by its git URL, each into a new environment outside the
# checkout, and uses them as a newcomer would. It builds CALRT twice, so tools/test.sh leaves it out.
set -euo pipefail
# shellcheck source=tools/scripts/setup/common.sh
source "$(dirname "$0")/setup/common.sh"

case ${1:-} in
  -h | --help) echo 'Usage: tools/scripts/test-wheel.sh [wheel] [git]' && exit ;;
esac

ways=("$@")
((${#ways[@]})) || ways=(wheel git)
checkout=$PWD
shared=$PWD/../shared
model=$(realpath "$(tools/scripts/fetch-model.sh)")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset PYTHONPATH CALRT_DEVICE

check_resize() {
  if [[ ! -d $shared/board/resize ]]; then
    echo "SKIPPED: the board's files are not in ../shared"
    return
  fi
  # The vendor's payloads are not public, and the fake runs none.
  cp -r --no-preserve=mode "$shared/packages/resize" .
  printf '\0\0\0\0' | tee resize/resize_pkg/cpu_chip0_{ping,pong}.bin >/dev/null
  printf '\177ELF placeholder' | tee resize/resize_pkg/ccu{0,1}_chip0.elf >/dev/null
  python "$checkout/examples/python/check_resize.py" resize "$shared/board/resize"
}

check_chat() {
  calrt-pack "$model" smol
  python - <<'END'
import calrt
llm = calrt.LLM("smol")
question = [{"role": "user", "content": "What is the capital of France?"}]
reply = llm.chat(question, max_tokens=32, temperature=0).content
assert "Paris" in reply, reply
assert llm.chat(question, regex="[0-9]{3}").content.isdigit()
print(reply)
END
}

# Every library that is loaded from outside the environment must be one that manylinux promises.
check_libraries() {
  local needed foreign
  needed=$(find venv/lib/*/site-packages/calrt{,.scripts} -type f \( -name '*.so' -o -name 'calrt-*' \) \
    -exec ldd {} + | grep ' => ')
  foreign=$(grep -vF "=> $PWD/venv/" <<<"$needed" |
    grep -vE '^\s(libc|libm|libdl|librt|libpthread|libgcc_s|libstdc\+\+|libz)\.so') || true
  [[ -z $foreign ]] || { echo "The wheel needs these of the system: $foreign" >&2 && return 1; }
}

check_licences() {
  local folder
  folder=$(echo venv/lib/*/site-packages/calrt-*.dist-info/licenses/xgrammar)
  grep -q 'Apache License' "$folder/LICENSE"
  grep -q 'Apache License' "$folder/dlpack/LICENSE"
  grep -q 'Kazuho Oku' "$folder/picojson/LICENSE"
}

for way in "${ways[@]}"; do
  case $way in
    wheel) source=$checkout/$(tools/scripts/build-wheel.sh) ;;
    git) source=git+file://$checkout ;;
    *) echo "There is no way '$way'; choose wheel or git" >&2 && exit 2 ;;
  esac
  say "Installing $source"
  (
    mkdir "$work/$way" && cd "$work/$way"
    python3 -m venv venv
    PATH=$PWD/venv/bin:$PATH
    pip install --quiet "$source" pytest
    for command in bench device inspect pack run serve; do "venv/bin/calrt-$command" --version; done
    [[ $way != wheel ]] || check_libraries
    check_licences
    pytest --quiet -p no:cacheprovider "$checkout/examples/python/test_kernel.py"
    check_resize
    check_chat
  )
done
say "Installed and working: ${ways[*]}"
