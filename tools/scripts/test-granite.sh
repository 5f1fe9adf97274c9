#!/usr/bin/env bash
# Serves a real mixture of experts: its ids against transformers', a tool call and a JSON schema.
set -euo pipefail
# shellcheck source=tools/scripts/setup/transformers-check.sh
source "$(dirname "$(readlink -f "$0")")/setup/transformers-check.sh"

model=$(tools/scripts/fetch-model.sh granite)
"$python" tools/scripts/granite_check.py --programs "$programs" "$model"
