"""Compares CALRT with the installed `tokenizers` library on real files: ids, and then speed.

pip install tokenizers
python3 testdata/tokenizers/compare.py build/test-bin/tokenizer-driver [MODEL or FILE]...
"""

import argparse
import multiprocessing
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import tokenizers
from huggingface_hub import hf_hub_download
from varied import varied_strings

MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2", "EleutherAI/pythia-70m"]
WARM_UP = "Caf\u00e9 1"
ROUNDS = 7


def open_peer(path: str) -> Any:
    tokenizer = tokenizers.Tokenizer.from_file(path)
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def run_driver(driver: str, mode: str, path: str, texts: list[str]) -> list[str]:
    records = b"".join(b"%d %s" % (len(data), data) for data in map(str.encode, texts))
    output = subprocess.run([driver, mode, path], input=records, stdout=subprocess.PIPE, check=True)
    return output.stdout.decode().splitlines()


def mixed_text() -> str:
    """1 MB, in turns: 45% prose and 40% code from this Python's library, 15% seeded strings."""
    code = b"".join(file.read_bytes() for file in sorted(Path(os.__file__).parent.glob("*.py")))
    sources = [
        ("".join(dict.fromkeys(topics.values())).encode(), 4500),
        (code, 4000),
        ("\n".join(varied_strings(4000, seed=3)).encode(), 1500),
    ]
    turns = (data[i * size : (i + 1) * size] for i in range(100) for data, size in sources)
    return "".join(turn.decode(errors="ignore") for turn in turns)


def count_differences(driver: str, path: str, texts: list[str]) -> int:
    peer = open_peer(path)
    differences = 0
    for text, line in zip(texts, run_driver(driver, "ids", path, texts), strict=True):
        if list(map(int, line.split())) != peer.encode(text, add_special_tokens=False).ids:
            differences += 1
            if differences <= 3:
                print(f"  differs on {text[:200]!a}")
    return differences


def time_peer(path: str, text: str) -> float:
    """Takes the library's quickest way to ids, and does not count making a list of them."""
    peer = open_peer(path)
    if hasattr(tokenizers, "set_max_threads"):
        tokenizers.set_max_threads(1)
    encode = getattr(peer, "encode_batch_fast", peer.encode_batch)
    encode([WARM_UP], add_special_tokens=False)
    start = time.process_time()
    encodings = encode([text], add_special_tokens=False)
    seconds = time.process_time() - start
    assert len(encodings[0]) > 0
    return seconds


def compare_speed(driver: str, path: str, text: str) -> str:
    """Medians of CPU time. Every run has a new process, so no cache has seen the text."""
    ours, theirs = [], []
    for _ in range(ROUNDS):
        ours.append(float(run_driver(driver, "seconds", path, [WARM_UP, text])[1]))
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            theirs.append(pool.apply(time_peer, (path, text)))
    mine, peer = statistics.median(ours), statistics.median(theirs)
    return f"{mine * 1000:.1f} ms against {peer * 1000:.1f} ms, {peer / mine:.2f}x"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("driver")
    parser.add_argument("models", nargs="*", default=MODELS)
    arguments = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    text = mixed_text()
    texts = [*varied_strings(10000), text]
    print(f"tokenizers {tokenizers.__version__}; the mixed text has {len(text.encode())} bytes")
    total = 0
    for model in arguments.models:
        path = model if Path(model).is_file() else hf_hub_download(model, "tokenizer.json")
        differences = count_differences(arguments.driver, path, texts)
        speed = compare_speed(arguments.driver, path, text)
        print(f"{model}: {differences} of {len(texts)} texts differ; {speed}", flush=True)
        total += differences
    return 1 if total else 0


if __name__ == "__main__":
    sys.exit(main())
