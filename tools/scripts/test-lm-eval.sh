#!/usr/bin/env bash
# Has lm-eval score SmolLM2 through calrt-serve, and compares its log-likelihoods with transformers'.
set -euo pipefail
# shellcheck source=tools/scripts/setup/transformers-check.sh
source "$(dirname "$(readlink -f "$0")")/setup/transformers-check.sh"

model=$(tools/scripts/fetch-model.sh)
"$python" tools/scripts/lm_eval_check.py --programs "$programs" "$model"
