#!/usr/bin/env python3
"""Soaks calrt-serve on two fake devices, with cancellations, dropped clients and device faults.

Every token is checked against the fake's formula. The run fails on a wrong token, an unexplained
error, a hang, or growth in memory, descriptors or threads. The seed fixes the requests and the
faults; how they interleave is up to the scheduler.
"""

import argparse
import http.client
import json
import random
import shutil
import socket
import struct
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from string import ascii_lowercase
from typing import Any

from local_server import (
    PATIENCE,
    ROOT,
    Server,
    add_programs_option,
    formula_tokens,
    serving,
)

# Of testdata/small-llm.
VOCABULARY = 1000
KV_ROWS = 4

SPELLINGS = [*ascii_lowercase, *(f"[{token}]" for token in range(26, VOCABULARY))]
SHARED_OPENING = [*range(26)] * 2
FAULT_KINDS = ("error", "hang", "nan", "unplug")
MOST_FAULTS = 4000  # On each device: they must fit one argument.
CLIENTS = 24
ROUNDS = 10
# The allocator's arenas are still filling during a shorter run, and in the first rounds of any.
REQUESTS_TO_JUDGE_MEMORY = 50_000
WARM_UP_ROUNDS = 3
MOST_GROWTH_KIB = 2048


def require(holds: bool, problem: str, *details: object) -> None:
    if not holds:
        raise SystemExit(f"FAILED: {problem} {details or ''}")


def make_package(folder: Path) -> Path:
    """small-llm, with a tokenizer in which a letter is a token and a chat is its messages."""
    package = folder / "package"
    shutil.copytree(ROOT / "testdata/small-llm", package)
    byte_level = {"type": "ByteLevel", "add_prefix_space": False}
    vocabulary = {spelling: token for token, spelling in enumerate(SPELLINGS)}
    tokenizer = {
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
    }
    (package / "tokenizer.json").write_text(json.dumps(tokenizer))
    (package / "chat_template.jinja").write_text(
        "{% for message in messages %}{{ message.content }}{% endfor %}"
    )
    return package


def plan_faults(rng: random.Random, requests: int) -> dict[int, str]:
    """Kinds by job, so far apart that no request can use up its retries."""
    gap = max(200, requests * 5 // MOST_FAULTS)
    jobs = range(gap, min(requests * 5, gap * MOST_FAULTS), gap)
    return {job + rng.randrange(gap // 2): rng.choice(FAULT_KINDS) for job in jobs}


def text_of(tokens: list[int]) -> str:
    return "".join(SPELLINGS[token] for token in tokens)


@dataclass
class Request:
    prompt: list[int]
    count: int
    is_chat: bool
    is_streamed: bool

    @property
    def path(self) -> str:
        return "/v1/chat/completions" if self.is_chat else "/v1/completions"

    def body(self) -> bytes:
        fields: dict[str, Any] = {
            "max_tokens": self.count,
            "stream": self.is_streamed,
            "return_token_ids": True,
        }
        if self.is_chat:
            fields["messages"] = [{"role": "user", "content": text_of(self.prompt)}]
        else:
            fields["prompt"] = self.prompt
        return json.dumps(fields).encode()

    def check(self, documents: list[Any], is_whole: bool) -> list[int]:
        """Requires that these are the answer, or the start of it, and returns their tokens."""
        choices = [choice for each in documents for choice in each.get("choices", [])]
        tokens = [token for choice in choices for token in choice.get("token_ids", [])]
        text = "".join(
            choice.get("message", choice.get("delta")).get("content", "")
            if self.is_chat
            else choice["text"]
            for choice in choices
        )
        count = self.count if is_whole else len(tokens)
        expected = formula_tokens(self.prompt, count, VOCABULARY)
        require(tokens == expected, "wrong tokens", self, tokens, expected)
        require(text == text_of(expected), "wrong text", self, text)
        return tokens


def events_of(response: http.client.HTTPResponse) -> Iterator[Any]:
    for line in response:
        if line.startswith(b"data: {"):
            yield json.loads(line[6:])


class Client:
    def __init__(self, server: Server, seed: str) -> None:
        self.connection = server.connect()
        self.rng = random.Random(seed)
        self.tally: Counter[str] = Counter()
        self.history: list[int] = []

    def run(self, requests: int) -> Counter[str]:
        actions = [self.complete, self.cancel, self.drop, self.send_half]
        with closing(self.connection):
            for action in self.rng.choices(actions, [85, 7, 6, 2], k=requests):
                action(self.next_request())
        return self.tally

    def next_request(self) -> Request:
        """Often starts as other requests did, so that KV is reused and rewound."""
        rng = self.rng
        kept = rng.choice([[], SHARED_OPENING, self.history])[: rng.randrange(60)]
        prompt = kept + rng.choices(range(26), k=rng.randint(1, 24))
        is_chat = max(prompt) < 26 and rng.random() < 0.5
        return Request(prompt, rng.randint(1, 12), is_chat, rng.random() < 0.5)

    def send(self, request: Request) -> None:
        self.connection.request("POST", request.path, request.body())

    def complete(self, request: Request) -> None:
        self.send(request)
        response = self.connection.getresponse()
        documents = list(events_of(response)) if request.is_streamed else [json.load(response)]
        require(bool(documents), "no answer", request, response.status)
        self.history = request.prompt + self.judge(request, documents, "completed")

    def cancel(self, request: Request) -> None:
        """Reads the start of a long stream, and closes the connection."""
        request.count, request.is_streamed = 150, True
        self.send(request)
        with closing(self.connection), self.connection.getresponse() as response:
            documents = list(islice(events_of(response), self.rng.randint(1, 6)))
        self.judge(request, documents, "cancelled in mid-stream")

    def drop(self, request: Request) -> None:
        """Resets the connection, wherever the request has got to."""
        request.count = 150
        self.send(request)
        time.sleep(self.rng.random() * 0.01)
        no_linger = struct.pack("ii", 1, 0)
        self.connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, no_linger)
        self.connection.close()
        self.tally["dropped"] += 1

    def send_half(self, request: Request) -> None:
        body = request.body()
        headers = {"Content-Length": str(len(body))}
        self.connection.request("POST", request.path, body[: len(body) // 2], headers)
        self.connection.close()
        self.tally["left half sent"] += 1

    def judge(self, request: Request, documents: list[Any], outcome: str) -> list[int]:
        if error := documents[-1].get("error"):
            require(error["code"] == "invalid_logits", "an unexplained error", error)
            outcome = "failed on NaN logits"
        tokens = request.check(documents, outcome == "completed")
        self.tally.update({outcome: 1, "tokens checked": len(tokens)})
        return tokens


def count_handles(server: Server) -> tuple[int, int]:
    """Its descriptors and its threads."""
    process = Path(f"/proc/{server.pid}")
    return len([*(process / "fd").iterdir()]), len([*(process / "task").iterdir()])


def resident_kib(server: Server) -> int:
    status = Path(f"/proc/{server.pid}/status").read_text()
    return int(status.split("VmRSS:")[1].split()[0])


def wait_until_at_rest(server: Server, handles: tuple[int, int]) -> None:
    deadline = time.monotonic() + PATIENCE
    while True:
        metrics = server.metrics()
        busy = metrics["calrt_requests_running"] + metrics["calrt_requests_queued"]
        time.sleep(0.05)
        found = count_handles(server)
        if not busy and found == handles:
            return
        require(time.monotonic() < deadline, "a hang or a leak", busy, found, handles)


def run_round(server: Server, seed: str, requests: int) -> Counter[str]:
    def run_client(index: int) -> Counter[str]:
        share = len(range(index, requests, CLIENTS))
        return Client(server, f"{seed}/{index}").run(share)

    with ThreadPoolExecutor(CLIENTS) as pool:
        return sum(pool.map(run_client, range(CLIENTS)), Counter())


def soak(server: Server, seed: int, requests: int) -> Counter[str]:
    handles = count_handles(server)
    tally: Counter[str] = Counter()
    memory = []
    for index in range(ROUNDS):
        tally += run_round(server, f"{seed}/{index}", len(range(index, requests, ROUNDS)))
        wait_until_at_rest(server, handles)
        memory.append(resident_kib(server))
        print(
            f"round {index + 1:2}: {memory[-1]} KiB resident, "
            f"{handles[0]} descriptors, {handles[1]} threads",
            flush=True,
        )
    if requests >= REQUESTS_TO_JUDGE_MEMORY:
        growth = memory[-1] - memory[WARM_UP_ROUNDS - 1]
        require(growth <= MOST_GROWTH_KIB, f"memory grew by {growth} KiB")
    else:
        print(f"memory is not judged under {REQUESTS_TO_JUDGE_MEMORY} requests")
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=100_000, help="default 100000")
    parser.add_argument("--seed", type=int, default=1, help="default 1")
    add_programs_option(parser)
    arguments = parser.parse_args()

    rng = random.Random(arguments.seed)
    plans = [plan_faults(rng, max(arguments.requests, 100)) for _ in range(2)]
    options = ["--timeout", "0.05"]
    for plan in plans:
        faults = "/".join(f"{kind}@{job}" for job, kind in plan.items())
        options += ["--device", f"fake:job_ms=0.3,fault={faults}"]
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(arguments.programs, make_package(Path(folder)), *options) as server,
    ):
        tally = soak(server, arguments.seed, arguments.requests)
        metrics = server.metrics()

    for device, plan in enumerate(plans):
        jobs = metrics[f'calrt_device_jobs_total{{device="{device}"}}']
        tally.update(f"faults: {kind}" for job, kind in plan.items() if job <= jobs)
    for outcome in ("cancelled", "failed"):
        count = metrics[f'calrt_requests_total{{outcome="{outcome}"}}']
        tally[f"server: {outcome}"] = int(count)
    tally["server: cached tokens"] = int(metrics["calrt_cached_tokens_total"])
    for name, count in sorted(tally.items()):
        print(f"{count:9} {name}")
    require(
        tally["server: failed"] <= tally["faults: nan"] * KV_ROWS,
        "more requests failed than NaN logits explain",
    )
    print(f"passed: {arguments.requests} requests, seed {arguments.seed}")


if __name__ == "__main__":
    main()
