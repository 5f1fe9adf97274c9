"""What the tests of calrt.LLM share."""

import json
import shutil
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[4]
# Vocabulary 1,000, context 256, four KV rows.
SMALL = ROOT / "testdata/small-llm"
END = 128


def with_ascii_text(folder):
    """SMALL with a tokenizer whose ids are ASCII codes. A chat's prompt ends in ">"."""
    shutil.copytree(SMALL, folder)
    tokenizer = {
        "model": {"type": "BPE", "vocab": {chr(code): code for code in range(128)}, "merges": []},
        "added_tokens": [{"id": END, "content": "<end>", "special": True}],
        "decoder": {"type": "Fuse"},
    }
    template = "{% for m in messages %}{{ m.role }}:{{ m.content }};{% endfor %}>"
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    config = {"eos_token": "<end>", "chat_template": template}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


def counting(history):
    """Logits that make each token one more than the last."""
    return np.eye(1, 1000, (history[-1] + 1) % 1000)[0]


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.002)
