"""The package that the soak serves, and what it must answer, worked out from docs/testing.md."""

import json
import shutil
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from string import ascii_letters, ascii_lowercase, digits
from typing import Any

from local_server import FIRST_HASH, ROOT, next_hash

# Of testdata/small-llm.
VOCABULARY = 1000
KV_ROWS = 4

# Each token is one character, so a text has one spelling, and a reply can go into the next prompt.
ASCII = ascii_letters + digits + ' "{}[]:,;=?'
CHARACTERS = ASCII + "".join(chr(0x4E00 + index) for index in range(VOCABULARY - len(ASCII)))
TOKEN_OF = {character: token for token, character in enumerate(CHARACTERS)}

# The device goes on with these by rote, so that some drafts are right.
REFRAIN = "ABCDEFG"

# Like a reasoning model's, it ends with what no earlier turn has. So the next prompt does not go on
# from the KV row, and is worth warming.
TEMPLATE = (
    "{% for message in messages %}{{ message.role[0] }}={{ message.content }};{% endfor %}"
    "{% if add_generation_prompt %}a=?{% endif %}"
)

Message = dict[str, str]


def render(messages: list[Message]) -> str:
    return "".join(f"{message['role'][0]}={message['content']};" for message in messages) + "a=?"


def tokens_of(text: str) -> list[int]:
    return [TOKEN_OF[character] for character in text]


def make_package(folder: Path) -> Path:
    package = folder / "package"
    shutil.copytree(ROOT / "testdata/small-llm", package)
    model = {"type": "BPE", "vocab": TOKEN_OF, "merges": []}
    tokenizer = {"decoder": {"type": "Fuse"}, "model": model}
    (package / "tokenizer.json").write_text(json.dumps(tokenizer))
    (package / "chat_template.jinja").write_text(TEMPLATE)
    return package


def lesser_logits() -> Iterator[float]:
    state = 1
    for _ in range(4093):
        state = (state * 1664525 + 1013904223) & 0xFFFFFFFF
        (bits,) = struct.unpack("I", struct.pack("f", (state >> 16) / 8192 - 4))
        nearest_bf16 = (bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000
        yield struct.unpack("f", struct.pack("I", nearest_bf16))[0]


LESSER_LOGITS = [*lesser_logits()]
SUCCESSORS = dict(pairwise(tokens_of(REFRAIN)))


class Row:
    """A KV row of the fake device, decoded greedily."""

    def __init__(self, prompt: str) -> None:
        self.hash, self.length, self.last = FIRST_HASH, len(prompt), TOKEN_OF[prompt[-1]]
        for position, character in enumerate(prompt):
            self.hash = next_hash(self.hash, TOKEN_OF[character], position)

    def logit_of(self, token: int) -> float:
        return LESSER_LOGITS[(self.hash + token) % len(LESSER_LOGITS)]

    def draw(self, allowed: Iterable[str] = ()) -> str:
        """The likeliest of some characters, or of all. In a tie, the lowest id wins."""
        token = SUCCESSORS.get(self.last, (self.hash >> 8) % VOCABULARY)
        if allowed and CHARACTERS[token] not in allowed:
            token = max(sorted(TOKEN_OF[character] for character in allowed), key=self.logit_of)
        self.hash = next_hash(self.hash, token, self.length)
        self.length, self.last = self.length + 1, token
        return CHARACTERS[token]


@dataclass
class Form:
    """A JSON schema, and its texts: one choice of each part. No choice is the start of another."""

    schema: dict[str, Any]
    parts: Sequence[Sequence[str]]

    def fill(self, row: Row) -> Iterator[tuple[str, bool]]:
        """Each character of the answer, and whether it was the only one allowed."""
        for choices in self.parts:
            rests = set(choices)
            while "" not in rests:
                allowed = {rest[0] for rest in rests}
                character = row.draw(allowed)
                yield character, len(allowed) == 1
                rests = {rest[1:] for rest in rests if rest[0] == character}


def record_of(**fields: Form) -> Form:
    parts: list[Sequence[str]] = []
    for name, field in fields.items():
        parts += [[f'{", " if parts else "{"}"{name}": '], *field.parts]
    properties = {name: field.schema for name, field in fields.items()}
    schema = {"type": "object", "properties": properties, "required": [*fields]}
    return Form(schema | {"additionalProperties": False}, [*parts, ["}"]])


def word_of(characters: str, length: int) -> Form:
    pattern = f"^[{characters[0]}-{characters[-1]}]{{{length}}}$"
    return Form({"type": "string", "pattern": pattern}, ['"', *[characters] * length, '"'])


def one_of(*values: object) -> Form:
    return Form({"enum": values}, [[json.dumps(value) for value in values]])


FORMS = [
    one_of("yes", "no", "not yet"),
    word_of(CHARACTERS[100:200], 5),
    record_of(ok=Form({"type": "boolean"}, [["true", "false"]])),
    record_of(id=word_of(ascii_lowercase, 3), n=one_of(None, 12, 17, 40)),
    record_of(a=word_of(REFRAIN, 6), b=word_of(REFRAIN, 6)),
]
