"""Seeded strings of many kinds. tests/llm/text/tokenizer/varied_text.cpp makes the same ones."""

import json
from pathlib import Path

POOLS = json.loads(Path(__file__).with_name("fragments.json").read_text(encoding="utf-8"))


def varied_strings(count: int, seed: int = 1) -> list[str]:
    state = seed

    def below(limit: int) -> int:
        nonlocal state
        state = (state * 6364136223846793005 + 1442695040888963407) % 2**64
        return (state >> 33) % limit

    def fragment(pool: list[str] | dict[str, int]) -> str:
        if isinstance(pool, list):
            return pool[below(len(pool))]
        return chr(pool["first"] + below(pool["last"] - pool["first"] + 1))

    def stretch() -> str:
        pool = POOLS[below(len(POOLS))]
        text = "".join(fragment(pool) for _ in range(1 + below(5)))
        return text * (2 + below(40)) if below(50) == 0 else text

    return ["".join(stretch() for _ in range(below(10))) for _ in range(count)]
