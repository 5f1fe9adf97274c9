#!/usr/bin/env bash
# Installs what is missing, builds the fuzzer and runs its targets, one at a time.
set -euo pipefail
# shellcheck source=tools/scripts/setup/common.sh
source "$(dirname "$(readlink -f "$0")")/setup/common.sh"

# The code behind each target. Its string literals make the target's dictionary.
declare -A sources=(
  [manifests]="calrt/src/package calrt/src/base llm/src/plan"
  [images]=calrt/internal/package/image_file.cpp
  [settings]="calrt/src/package/settings_file.cpp device/src/backends/fake llm/src/schedule llm/src/text/chat"
  [tokenizer]=llm/src/text/tokenizer
  [templates]=llm/src/text/jinja
  [safetensors]="tools/pack device/src/backends/reference/format/image.cpp"
  [gguf]=tools/pack
  [shard-index]=tools/pack/readers/safetensors.cpp
  [irpa]=tools/pack/readers/irpa.cpp
  [npy]=calrt/src/tensor/npy.cpp
  [link-server]=device/src/link
  [link-client]=device/src/link
  [recordings]=device/src/backends/replay
  [requests]=tools/serve
)
mapfile -t all_targets < <(printf '%s\n' "${!sources[@]}" | sort)
work=build/fuzz/campaign

usage() {
  cat <<END
Usage: tools/scripts/fuzz.sh [--seconds N] [TARGET...]
Fuzzes each target for N seconds (300), and exits 1 if any has a finding.
Targets (all by default): ${all_targets[*]}
Logs, findings and the corpora that later runs go on from are in $work.
Example: tools/scripts/fuzz.sh --seconds 60 templates gguf
END
}

write_dictionary() {
  # shellcheck disable=SC2086 # A list of paths.
  grep -rhoE '"[]a-zA-Z0-9_.:%{}#|<>=*/+~[-]{2,40}"' ${sources[$1]} | grep -v '\.h"$' | sort -u
}

fuzz() {
  local target=$1 folder=$work/$1
  mkdir -p "$folder/corpus" "$work/tmp"
  write_dictionary "$target" >"$folder/dictionary"
  # No input of 16 KiB has a right to 64 MiB at once, or to ten seconds. The entropic schedule is off
  # because keeping its books took 40% of the time.
  TMPDIR=$PWD/$work/tmp ASAN_OPTIONS=quarantine_size_mb=16 UBSAN_OPTIONS=print_stacktrace=1 \
    build/fuzz/bin/calrt-fuzz --target="$target" -max_total_time="$seconds" \
    -max_len=16384 -len_control=100 -malloc_limit_mb=64 -rss_limit_mb=1024 -timeout=10 \
    -dict="$folder/dictionary" -artifact_prefix="$folder/" -print_final_stats=1 -entropic=0 \
    "$folder/corpus" "tests/fuzz/corpus/$target" >"$folder/log" 2>&1
}

last_figure() { sed -nE "s/$2/\1/p" "$work/$1/log" | tail -n 1; }

seconds=300
targets=()
while (($#)); do
  case $1 in
    -h | --help) usage && exit ;;
    --seconds) seconds=${2:-} && shift ;;
    *) targets+=("$1") ;;
  esac
  shift || true
done
((${#targets[@]})) || targets=("${all_targets[@]}")
[[ $seconds =~ ^[1-9][0-9]*$ ]] || { usage >&2 && exit 2; }
for target in "${targets[@]}"; do
  [[ -n $target && -v sources[$target] ]] || { usage >&2 && exit 2; }
done

install_package_lists build fuzz
tools/scripts/build-xgrammar.sh
build_preset fuzz >&2

say "Fuzzing"
status=0
row='%-12s %8s %10s %7s  %s\n'
# shellcheck disable=SC2059 # The format is the one above.
print_row() { printf "$row" "$@"; }
print_row target seconds inputs edges finding
for target in "${targets[@]}"; do
  start=$SECONDS finding=none
  fuzz "$target" || { status=1 finding="see $work/$target/log"; }
  print_row "$target" $((SECONDS - start)) \
    "$(last_figure "$target" '^stat::number_of_executed_units: *([0-9]+)')" \
    "$(last_figure "$target" '^#.* cov: ([0-9]+) .*')" "$finding"
done
exit "$status"
