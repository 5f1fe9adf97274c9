#!/usr/bin/env bash
# Installs what is missing, builds the fuzzer and runs its targets, one on each core.
# shellcheck disable=SC2317 # xargs calls the functions.
set -euo pipefail
# shellcheck source=tools/scripts/setup/common.sh
source "$(dirname "$(readlink -f "$0")")/setup/common.sh"

# test-fuzz requires that the corpora are exactly the targets.
all_targets=(tests/fuzz/corpus/*)
all_targets=("${all_targets[@]##*/}")
export work=build/fuzz/campaign fuzzer=build/fuzz/bin/calrt-fuzz seconds=300

usage() {
  cat <<END
Usage: tools/scripts/fuzz.sh [--seconds N] [--jobs N] [TARGET...]
Fuzzes each target for N seconds of CPU time (300), as many at once as there are cores or --jobs.
Prints a Markdown table, and exits 1 if any target has a finding.
Targets (all by default): ${all_targets[*]}
Logs, findings and the corpora that later runs go on from are in $work.
Example: tools/scripts/fuzz.sh --seconds 60 templates gguf
END
}

write_dictionary() {
  # shellcheck disable=SC2046 # A list of paths.
  grep -rhoE '"[]a-zA-Z0-9_.:%{}#|<>=*/+~[-]{2,40}"' $("$fuzzer" --target="$1" --sources) |
    grep -v '\.h"$' | sort -u
}

cpu_seconds() { awk '{ sum += $1 + $2 } END { print int(sum) }' "$work/$1/times"; }

# libFuzzer counts by the clock, so it goes on until it has had its CPU time.
fuzz() {
  local target=$1 folder=$work/$1 left TIMEFORMAT='%U %S' LC_ALL=C
  echo "$target" >&2
  mkdir -p "$folder/corpus" "$work/tmp"
  rm -f "$folder/passed"
  : >"$folder/log"
  : >"$folder/times"
  write_dictionary "$target" >"$folder/dictionary"
  while left=$((seconds - $(cpu_seconds "$target"))) && ((left > 0)); do
    # No input of 32 KiB has a right to 64 MiB at once, or to ten seconds. The entropic schedule is
    # off because keeping its books took 40% of the time.
    { time TMPDIR=$PWD/$work/tmp ASAN_OPTIONS=quarantine_size_mb=16 UBSAN_OPTIONS=print_stacktrace=1 \
      "$fuzzer" --target="$target" -max_total_time="$left" \
      -max_len=32768 -len_control=100 -malloc_limit_mb=64 -rss_limit_mb=1024 -timeout=10 \
      -dict="$folder/dictionary" -artifact_prefix="$folder/" -print_final_stats=1 -entropic=0 \
      "$folder/corpus" "tests/fuzz/corpus/$target" >>"$folder/log" 2>&1; } 2>>"$folder/times" ||
      return 0
  done
  touch "$folder/passed"
}

# Its name, CPU seconds, inputs, edges and findings.
figures_of() {
  local findings=1
  [[ ! -e $work/$1/passed ]] || findings=0
  awk -v start="$1 $(cpu_seconds "$1")" -v findings="$findings" '
    /^stat::number_of_executed_units:/ { inputs += $2 }
    /^#[0-9]+.* cov: / { sub(/.* cov: /, ""); edges = $1 }
    END { print start, inputs + 0, edges + 0, findings }' "$work/$1/log"
}

print_table() {
  echo '| Target | CPU seconds | Inputs | Edges | Findings |'
  echo '|---|--:|--:|--:|--:|'
  awk '{ printf "| `%s` | %d | %d | %d | %d |\n", $1, $2, $3, $4, $5; cpu += $2; inputs += $3; found += $5 }
    END { printf "| All | %d | %d | | %d |\n", cpu, inputs, found }' |
    sed -E ':group; s/([0-9])([0-9]{3})\b/\1,\2/; t group'
}

jobs=$(nproc)
targets=()
while (($#)); do
  case $1 in
    -h | --help) usage && exit ;;
    --seconds) seconds=${2:-} && shift ;;
    --jobs) jobs=${2:-} && shift ;;
    *) targets+=("$1") ;;
  esac
  shift || true
done
((${#targets[@]})) || targets=("${all_targets[@]}")
[[ $seconds =~ ^[1-9][0-9]*$ && $jobs =~ ^[1-9][0-9]*$ ]] || { usage >&2 && exit 2; }
for target in "${targets[@]}"; do
  [[ $target =~ ^[a-z-]+$ && -d tests/fuzz/corpus/$target ]] || { usage >&2 && exit 2; }
done
mapfile -t targets < <(printf '%s\n' "${targets[@]}" | sort -u)

install_package_lists build fuzz
tools/scripts/build-xgrammar.sh
build_preset fuzz >&2

say "Fuzzing"
export -f fuzz write_dictionary cpu_seconds
# shellcheck disable=SC2016 # The inner shell expands it.
printf '%s\n' "${targets[@]}" | xargs -n 1 -P "$jobs" bash -c 'fuzz "$1"' fuzz
for target in "${targets[@]}"; do figures_of "$target"; done | print_table
status=0
for target in "${targets[@]}"; do
  [[ -e $work/$target/passed ]] || { status=1 && echo "A finding: see $work/$target/log" >&2; }
done
exit "$status"
