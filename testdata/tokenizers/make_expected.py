"""Writes expected.json: digests of what the `tokenizers` library makes of the seeded strings.

pip install tokenizers==0.23.3
python3 testdata/tokenizers/make_expected.py "$(tools/scripts/fetch-model.sh)"
"""

import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer
from train import LLAMA3_REGEX, MARK, QWEN2_REGEX, Json, reopen
from varied import varied_strings

HERE = Path(__file__).parent
BLOCK = 250
LONG_RUN = 131072
FAMILIES = ["gpt2", "smollm2", "qwen", "llama3", "gemma", "llama2"]
BEHAVIORS = ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]


def digest(lists: Iterable[Iterable[int]]) -> int:
    """FNV-1a over numbers, with all ones after each list."""
    value = 2166136261
    for numbers in lists:
        for number in (*numbers, 0xFFFFFFFF):
            value = (value ^ number) * 16777619 % 2**32
    return value


def encode(tokenizer: Tokenizer, text: str) -> list[int]:
    """The library's ids, but for a second BOS, which CALRT leaves out."""
    ids = tokenizer.encode(text).ids
    around = tokenizer.encode("").ids
    return ids[1:] if around and ids[:2] == [around[0]] * 2 else ids


def block_digest(tokenizer: Tokenizer, texts: list[str]) -> int:
    """Covers the ids, their text with and without special tokens, and the ids as plain text."""
    lists: list[Iterable[int]] = []
    for text in texts:
        ids = encode(tokenizer, text)
        lists += [ids, tokenizer.decode(ids, True).encode(), tokenizer.decode(ids, False).encode()]
        tokenizer.encode_special_tokens = True
        lists.append(tokenizer.encode(text, add_special_tokens=False).ids)
        tokenizer.encode_special_tokens = False
    return digest(lists)


def expect(name: str, file: Json, count: int) -> Json:
    tokenizer = reopen(file)
    texts = varied_strings(count)
    blocks = [block_digest(tokenizer, texts[i : i + BLOCK]) for i in range(0, count, BLOCK)]
    row = {"name": name, "blocks": blocks}
    if count == 10000:
        row["long_runs"] = [digest([encode(tokenizer, c * LONG_RUN)]) for c in "A \n"]
    return row


def read_family(name: str) -> Json:
    return json.loads((HERE / f"{name}.json").read_text(encoding="utf-8"))


def byte_level(*steps: Json, prefix: bool = False, regex: bool = False) -> Json:
    last = dict(type="ByteLevel", add_prefix_space=prefix, trim_offsets=True, use_regex=regex)
    return {"pre_tokenizer": {"type": "Sequence", "pretokenizers": [*steps, last]}}


def split(regex: str, behavior: str = "Isolated", invert: bool = False) -> Json:
    return dict(type="Split", pattern={"Regex": regex}, behavior=behavior, invert=invert)


def metaspace(scheme: str, cut: bool) -> Json:
    step = dict(type="Metaspace", replacement=MARK, prepend_scheme=scheme, split=cut)
    return {"normalizer": None, "pre_tokenizer": step}


def added_with(family: str, **flags: Any) -> Json:
    return {"added_tokens": [token | flags for token in read_family(family)["added_tokens"]]}


def variants() -> Iterator[tuple[str, Json, int]]:
    """A family, the fields that replace its own, and how many strings to check."""
    yield "llama2", metaspace("first", False), 10000  # How newer Llama 2 files are written.
    yield "llama2", metaspace("always", True), 500
    yield "llama2", metaspace("never", True), 500
    yield "no-fallback", {}, 1000
    yield "gpt2", {"decoder": None}, 250
    yield "gpt2", byte_level(), 500
    yield "gpt2", byte_level(prefix=True, regex=True), 500
    yield "gpt2", byte_level(dict(type="Digits", individual_digits=False)), 500
    # The group hides a pattern from the scanner that knows it, so PCRE2 runs.
    yield "qwen", byte_level(split(f"(?:{QWEN2_REGEX})")), 2000
    yield "llama3", byte_level(split(f"(?:{LLAMA3_REGEX})")), 2000
    yield "qwen", byte_level(split(LLAMA3_REGEX), split(r"\s+$|^\d|\p{Lu}")), 500
    for behavior in BEHAVIORS:
        for invert in (False, True):
            yield "gpt2", byte_level(split(r"[\s,e]", behavior, invert)), 250
    for flag in ("lstrip", "rstrip", "single_word", "normalized"):
        yield "qwen", added_with("qwen", **{flag: True}), 1000


def main() -> None:
    rows = [expect(family, read_family(family), 10000) for family in FAMILIES]
    for family, fields, count in variants():
        row = expect(family, read_family(family) | fields, count)
        rows.append(row | {"fields": json.dumps(fields)[1:-1]})
    real = json.loads((Path(sys.argv[1]) / "tokenizer.json").read_text(encoding="utf-8"))
    rows.append(expect("real", real, 10000))
    lines = [json.dumps(row, separators=(",", ":")) for row in rows]
    (HERE / "expected.json").write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8")


if __name__ == "__main__":
    main()
