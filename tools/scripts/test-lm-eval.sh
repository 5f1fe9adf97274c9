#!/usr/bin/env bash
# Compares SmolLM2's scores with transformers': its perplexity from calrt-bench, and the
# log-likelihoods that lm-eval gets through calrt-serve.
set -euo pipefail
# shellcheck source=tools/scripts/setup/transformers-check.sh
source "$(dirname "$(readlink -f "$0")")/setup/transformers-check.sh"

model=$(tools/scripts/fetch-model.sh)
"$python" tools/scripts/perplexity_check.py --programs "$programs" "$model"
"$python" tools/scripts/lm_eval_check.py --programs "$programs" "$model"
