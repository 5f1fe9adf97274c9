"""A client of the soak. It speaks just enough HTTP, so that a million requests cost little."""

import asyncio
import json
import random
import socket
import struct
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from string import ascii_lowercase
from typing import Any

from local_server import Server
from soak_model import REFRAIN, Form, Message, Row, render, tokens_of

SHARED_OPENING = ascii_lowercase * 2
SYSTEM_PROMPTS = [[], [{"role": "system", "content": SHARED_OPENING}]]
# With one more turn and the longest answer, these fit the context of 256.
LONGEST_CHAT = 110
LONG_ANSWER = 100


class SoakError(Exception):
    pass


def require(holds: bool, problem: str, *details: object) -> None:
    if not holds:
        raise SoakError(f"{problem} {details or ''}")


@dataclass
class Request:
    prompt: str
    count: int
    is_streamed: bool
    messages: list[Message] = field(default_factory=list)
    form: Form | None = None
    has_logprobs: bool = False

    def encode(self) -> bytes:
        fields: dict[str, Any] = {"max_tokens": self.count, "return_token_ids": True}
        if self.is_streamed:
            fields |= {"stream": True, "stream_options": {"include_usage": True}}
        if self.messages:
            fields |= {"messages": self.messages, "logprobs": self.has_logprobs}
        else:
            fields["prompt"] = tokens_of(self.prompt)
        if self.form:
            schema = {"name": "form", "strict": True, "schema": self.form.schema}
            fields["response_format"] = {"type": "json_schema", "json_schema": schema}
        body = json.dumps(fields)
        return (
            f"POST /v1/{'chat/' if self.messages else ''}completions HTTP/1.1\r\n"
            f"Host: 127.0.0.1\r\nContent-Length: {len(body)}\r\n\r\n{body}"
        ).encode()

    def check(self, documents: list[Any], is_whole: bool, tally: Counter[str]) -> str:
        """Requires that these are the answer, or the start of it, and returns their text."""
        choices = [choice for each in documents for choice in each.get("choices", ())]
        tokens = [token for choice in choices for token in choice.get("token_ids", ())]
        text = "".join(
            (choice.get("message") or choice["delta"]).get("content") or ""
            if self.messages
            else choice["text"]
            for choice in choices
        )
        row, count = Row(self.prompt), self.count if is_whole else len(tokens)
        if self.form:
            steps = [*islice(self.form.fill(row), count)]
        else:
            steps = [(row.draw(), False) for _ in range(count)]
        expected = "".join(character for character, _ in steps)
        require(tokens == tokens_of(expected), "wrong tokens", self, tokens, tokens_of(expected))
        require(text == expected, "wrong text", self, text, expected)
        tally["tokens checked"] += len(tokens)
        if is_whole and self.has_logprobs:
            entries = (choice["logprobs"]["content"] for choice in choices if choice["logprobs"])
            were_forced = [entry["logprob"] == 0 for each in entries for entry in each]
            require(were_forced == [is_only for _, is_only in steps], "wrongly forced", self, text)
            tally["tokens seen to be forced"] += sum(were_forced)
        return text


class Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer

    async def receive(self, most_chunks: int | None = None) -> list[Any]:
        """A response's JSON, or its events."""
        head = await self.reader.readuntil(b"\r\n\r\n")
        if length := head.partition(b"Content-Length:")[2]:
            return [json.loads(await self.reader.readexactly(int(length.split()[0])))]
        chunks: list[bytes] = []
        while len(chunks) != most_chunks:
            size = int(await self.reader.readline(), 16)
            chunks.append((await self.reader.readexactly(size + 2))[:size])
            if size == 0:
                break
        lines = b"".join(chunks).split(b"\n")[:-1]
        events = b",".join(line[6:] for line in lines if line.startswith(b"data: {"))
        return list(json.loads(b"[" + events + b"]"))


class Client:
    def __init__(self, server: Server, seed: str, forms: list[Form], tally: Counter[str]) -> None:
        self.server, self.forms, self.tally = server, forms, tally
        self.rng = random.Random(seed)
        self.connection: Connection | None = None
        self.history = ""
        self.chat: list[Message] = []

    async def run(self, requests: int, pauses: bool) -> None:
        """With `pauses`, devices fall idle and warm, and the next request meets them at it."""
        actions = [self.complete, self.cancel, self.drop, self.send_half]
        for action in self.rng.choices(actions, [85, 7, 6, 2], k=requests):
            await action(self.next_turn() if self.rng.random() < 0.5 else self.next_completion())
            if pauses:
                await asyncio.sleep(self.rng.random() * 0.002)
        self.close()

    async def talk_slowly(self, requests: int) -> None:
        """Lets the server finish warming before each turn, so it must be the only client."""
        unwarmed = None
        for _ in range(requests):
            request = self.next_turn()
            cached = await self.complete(request)
            # The last prompt's last token is not in this one, so only warming gets past it.
            if unwarmed and cached and len(request.messages) > 2 and cached >= unwarmed:
                self.tally["turns seen to start from warmed KV"] += 1
            unwarmed = None if cached is None else len(request.prompt)
            while self.server.metrics()["calrt_rows_warming"]:
                await asyncio.sleep(0.002)
        self.close()

    def words(self) -> str:
        """Some end in a refrain that they had before, which invites a draft."""
        rng = self.rng
        words = "".join(rng.choices(ascii_lowercase, k=rng.randint(1, 16)))
        return REFRAIN + words[:8] + REFRAIN[:2] if rng.random() < 0.2 else words

    def next_completion(self) -> Request:
        """Often starts as other requests did, so that KV is reused and rewound."""
        rng = self.rng
        kept = rng.choice(["", SHARED_OPENING, self.history])[: rng.randrange(60)]
        return Request(kept + self.words(), rng.randint(1, 12), rng.random() < 0.5)

    def next_turn(self) -> Request:
        rng = self.rng
        if rng.random() < 0.2 or len(render(self.chat)) > LONGEST_CHAT:
            self.chat = rng.choice(SYSTEM_PROMPTS)
        messages = [*self.chat, {"role": "user", "content": self.words()}]
        request = Request(render(messages), rng.randint(1, 12), rng.random() < 0.5, messages)
        if self.forms and rng.random() < 0.25:
            request.form, request.has_logprobs = rng.choice(self.forms), rng.random() < 0.25
            request.count = rng.choice([request.count, LONG_ANSWER, LONG_ANSWER])
        return request

    async def send(self, data: bytes) -> Connection:
        if not self.connection:
            streams = await asyncio.open_connection("127.0.0.1", self.server.port)
            self.connection = Connection(*streams)
        self.connection.writer.write(data)
        return self.connection

    def close(self) -> None:
        if self.connection:
            self.connection.writer.close()
        self.connection = None

    async def complete(self, request: Request) -> int | None:
        """Returns how many tokens of the prompt were cached, unless the request failed."""
        documents = await (await self.send(request.encode())).receive()
        text = self.judge(request, documents, "completed")
        if "error" in documents[-1]:
            return None
        usage = documents[-1]["usage"]
        counts = usage["prompt_tokens"], usage["completion_tokens"]
        require(counts == (len(request.prompt), len(text)), "wrong usage", request, usage)
        if request.messages:
            self.chat = [*request.messages, {"role": "assistant", "content": text}]
            self.tally["completed: chats"] += 1
            self.tally["completed: chats with a schema"] += bool(request.form)
        else:
            self.history = request.prompt + text
        return int(usage["prompt_tokens_details"]["cached_tokens"])

    async def cancel(self, request: Request) -> None:
        """Reads the start of a long stream, and closes the connection."""
        request.count, request.is_streamed = LONG_ANSWER, True
        documents = await (await self.send(request.encode())).receive(self.rng.randint(1, 6))
        self.close()
        self.judge(request, documents, "cancelled in mid-stream")

    async def drop(self, request: Request) -> None:
        """Resets the connection, wherever the request has got to."""
        request.count = LONG_ANSWER
        connection = await self.send(request.encode())
        await asyncio.sleep(self.rng.random() * 0.01)
        no_linger = struct.pack("ii", 1, 0)
        stream = connection.writer.get_extra_info("socket")
        stream.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, no_linger)
        self.close()
        self.tally["dropped"] += 1

    async def send_half(self, request: Request) -> None:
        await self.send(request.encode()[:-20])
        self.close()
        self.tally["left half sent"] += 1

    def judge(self, request: Request, documents: list[Any], outcome: str) -> str:
        require(bool(documents), "no answer", request)
        if error := documents[-1].get("error"):
            require(error["code"] == "invalid_logits", "an unexplained error", request, error)
            outcome = "failed on NaN logits"
        self.tally[outcome] += 1
        return request.check(documents, outcome == "completed", self.tally)
