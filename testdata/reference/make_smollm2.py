#!/usr/bin/env python3
"""Writes smollm2.json: greedy continuations of ten prompts by `transformers`, in f32.

    python3 testdata/reference/make_smollm2.py "$(tools/scripts/fetch-model.sh)"

Needs torch and transformers. Generation runs on past the end-of-turn token, so that every prompt
has the same number of steps.
"""

import json
import sys
from pathlib import Path
from typing import Any

import torch
import transformers

STEPS = 64

STORY = (
    "The lighthouse on the northern cape was built in 1871 from granite that came by barge. "
    "Its first keeper trimmed the wicks every four hours, wound the clockwork that turned the "
    "lens, and wrote the weather in a ledger. In 1923 a storm tore the roof from the boathouse "
    "and drove a fishing boat onto the reef; the keeper's daughter rowed out and brought all five "
    "of its crew ashore. Electricity reached the cape in 1954, and the last keeper left in 1988. "
    "Today the tower is a museum, and the ledgers are studied by people who model the climate."
)
# Questions go through the chat template. The last is longer than a prefill chunk of 128.
QUESTIONS = [
    "What is the capital of France?",
    "Explain in simple terms why the sky is blue.",
    "Write a Python function that tells whether a number is prime.",
    "Translate into German: The weather is nice today, so we will walk to the market.",
    "A train travels 180 km in 2.5 hours. What is its average speed?",
    "请用一句话介绍长城。🙂",
    f"Summarise this text in two sentences.\n\n{STORY}",
]
PLAIN_TEXTS = [
    "Once",
    "#include <stdio.h>\n\nint main(void) {\n",
    "The three laws of thermodynamics are",
]


def continue_greedily(model: Any, prompt: list[int]) -> dict[str, Any]:
    tokens: list[int] = []
    best: list[float] = []
    margins: list[float] = []
    cache = None
    for _ in range(STEPS):
        output = model(torch.tensor([tokens[-1:] or prompt]), past_key_values=cache, use_cache=True)
        cache = output.past_key_values
        values, ids = output.logits[0, -1].topk(2)
        tokens.append(int(ids[0]))
        best.append(round(float(values[0]), 4))
        margins.append(round(float(values[0] - values[1]), 4))
    return {"prompt": prompt, "tokens": tokens, "best_logits": best, "margins": margins}


def main() -> None:
    folder = sys.argv[1]
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager"
    )
    chats = [
        tokenizer.apply_chat_template(
            [{"role": "user", "content": question}], add_generation_prompt=True, tokenize=False
        )
        for question in QUESTIONS
    ]
    with torch.no_grad():
        cases = [continue_greedily(model, tokenizer.encode(text)) for text in chats + PLAIN_TEXTS]
    made_by = f"transformers {transformers.__version__}, torch {torch.__version__}"
    lines = ",\n".join(json.dumps(case, separators=(",", ":")) for case in cases)
    Path(__file__).with_name("smollm2.json").write_text(
        f'{{"made_by":"{made_by}","cases":[\n{lines}\n]}}\n'
    )


if __name__ == "__main__":
    main()
