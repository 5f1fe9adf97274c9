"""Compares the perplexity that calrt-bench gives a text with that of transformers."""

import argparse
import json
import math
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from local_server import add_programs_option

TOLERANCE = 1e-3
WINDOW, STRIDE = 1024, 512
# Every Debian system has it, and its authors never change it.
DEFAULT_TEXT = Path("/usr/share/common-licenses/Apache-2.0")


def expected_perplexity(model: Path, text: Path) -> tuple[float, int]:
    """From the model's own loss, with the count of the tokens that it is over."""
    import torch
    from tokenizers import Tokenizer
    from transformers import AutoModelForCausalLM

    # AutoTokenizer does not give the ids that SmolLM2's tokenizer.json describes.
    tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
    network: Any = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    if tokenizer.encode("").ids:
        raise SystemExit("This check is for a tokenizer that adds nothing to a text.")
    tokens = torch.tensor([tokenizer.encode(text.read_text(encoding="utf-8")).ids])
    length = tokens.shape[1]
    if length <= WINDOW:
        raise SystemExit(f"{text} fits one window; give a text of over {WINDOW} tokens.")
    loss, start, scored_to = 0.0, 0, 1
    while scored_to < length:
        window = tokens[:, start : start + WINDOW]
        labels = window.clone()
        labels[:, : scored_to - start] = -100
        end = start + window.shape[1]
        with torch.no_grad():
            loss += network(window, labels=labels).loss.item() * (end - scored_to)
        start, scored_to = start + STRIDE, end
    return math.exp(loss / (length - 1)), length - 1


def measured_perplexity(programs: Path, model: Path, text: Path) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as scratch:
        package = Path(scratch) / "package"
        pack: list[str | Path] = [programs / "calrt-pack", model, package, "--logits", "tiled"]
        subprocess.run(pack, check=True, stdout=subprocess.DEVNULL)
        bench: list[str | Path] = [programs / "calrt-bench", package, "--perplexity", text]
        bench += [f"--window={WINDOW}", f"--stride={STRIDE}", "--json"]
        report = json.loads(subprocess.run(bench, check=True, stdout=subprocess.PIPE).stdout)
    values = {result["name"]: result["value"] for result in report["results"]}
    return values["perplexity"], round(values["scored_tokens"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="SmolLM2's Hugging Face folder")
    parser.add_argument("--text", type=Path, default=DEFAULT_TEXT, help="a plain text in UTF-8")
    add_programs_option(parser)
    options = parser.parse_args()
    expected, expected_count = expected_perplexity(options.model, options.text)
    measured, measured_count = measured_perplexity(options.programs, options.model, options.text)
    difference = abs(measured / expected - 1)
    is_equal = difference <= TOLERANCE and measured_count == expected_count
    print(
        f"perplexity: {measured:.6f} over {measured_count} tokens, and transformers has "
        f"{expected:.6f} over {expected_count}; they differ by {100 * difference:.1g}%: "
        f"{'ok' if is_equal else 'FAILED'}"
    )
    raise SystemExit(0 if is_equal else 1)


if __name__ == "__main__":
    main()
