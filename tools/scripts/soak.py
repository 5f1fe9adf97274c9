#!/usr/bin/env python3
"""Soaks calrt-serve with completions, chats, schemas, cancellations and dropped clients.

It warms and drafts on four fake devices: two with faults now and then, and two that fall sick for
good. Every token is checked against the fake's formula. The run fails on a wrong token, an
unexplained error, a hang, growth in memory, descriptors or threads, or a feature that never came
into play. The seed fixes the faults and the clients' choices; how they interleave is up to the
scheduler.
"""

import argparse
import asyncio
import json
import os
import random
import tempfile
import time
from collections import Counter
from collections.abc import Awaitable
from contextlib import closing, suppress
from itertools import cycle
from pathlib import Path

from local_server import PATIENCE, Server, add_programs_option, serving
from soak_client import Client, SoakError, require
from soak_model import FORMS, KV_ROWS, REFRAIN, Form, make_package, tokens_of

FAULT_KINDS = ("error", "hang", "nan", "unplug")
MOST_FAULTS = 4000  # On each device: they must fit one argument.
SICKNESSES = ("error@100+", "nan@300+")
# On a slow device requests meet in batches and are cancelled at work. A quick one costs less CPU.
JOB_MS = (0, 0.5, 0.5, 0.5)
# Clients, and the requests of all. A crowd fills the queue, and a few leave devices idle to warm.
BURSTS = ((24, 120), (3, 15), (24, 1200), (6, 60))
SLOW_TURNS = 10  # In each round.
ROUNDS = 10
# The allocator's arenas are still filling during a shorter run, and in the first rounds of any.
REQUESTS_TO_JUDGE_MEMORY = 50_000
WARM_UP_ROUNDS = 3
MOST_GROWTH_KIB = 2048
REQUESTS_TO_MEET_EVERY_FEATURE = 1000
MUST_HAPPEN = (
    "completed: chats",
    "cancelled in mid-stream",
    "dropped",
    "left half sent",
    "turns seen to start from warmed KV",
    *(f"faults: {kind}" for kind in FAULT_KINDS),
)


def plan_faults(rng: random.Random, requests: int) -> dict[int, str]:
    """Kinds by job, so far apart that no request can use up its retries."""
    gap = max(200, requests * 5 // MOST_FAULTS)
    jobs = range(gap, min(requests * 5, gap * MOST_FAULTS), gap)
    return {job + rng.randrange(gap // 2): rng.choice(FAULT_KINDS) for job in jobs}


def server_options(plans: list[dict[int, str]]) -> list[str]:
    options = ["--timeout", "0.05", "--speculate", "4"]
    refrain = "/".join(map(str, tokens_of(REFRAIN)))
    faults = ["/".join(f"{kind}@{job}" for job, kind in plan.items()) for plan in plans]
    for job_ms, fault in zip(JOB_MS, [*faults, *SICKNESSES], strict=True):
        options += ["--device", f"fake:job_ms={job_ms},follow={refrain},fault={fault}"]
    return options


def usable_forms(server: Server) -> list[Form]:
    body = {"messages": [{"role": "user", "content": "a"}], "max_tokens": 1}
    body["response_format"] = {"type": "json_object"}
    with closing(server.connect()) as connection:
        connection.request("POST", "/v1/chat/completions", json.dumps(body))
        error = json.load(connection.getresponse()).get("error")
    if error and "XGrammar" in error["message"]:
        print(f"schemas are not tried: {error['message']}")
        return []
    return FORMS


def count_handles(server: Server) -> tuple[int, int]:
    """Its descriptors and its threads."""
    process = Path(f"/proc/{server.pid}")
    return len([*(process / "fd").iterdir()]), len([*(process / "task").iterdir()])


def resident_kib(server: Server) -> int:
    status = Path(f"/proc/{server.pid}/status").read_text()
    return int(status.split("VmRSS:")[1].split()[0])


def cpu_seconds(server: Server) -> float:
    fields = Path(f"/proc/{server.pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def wait_until_at_rest(server: Server, handles: tuple[int, int]) -> None:
    deadline = time.monotonic() + PATIENCE
    while True:
        metrics = server.metrics()
        gauges = ("requests_running", "requests_queued", "rows_warming")
        busy = {name: count for name in gauges if (count := metrics[f"calrt_{name}"])}
        time.sleep(0.05)
        found = count_handles(server)
        if not busy and found == handles:
            return
        require(time.monotonic() < deadline, "a hang or a leak", busy, found, handles)


async def finish(*clients: Awaitable[None]) -> None:
    try:
        await asyncio.wait_for(asyncio.gather(*clients), PATIENCE)
    except asyncio.TimeoutError:
        raise SoakError(f"a hang: a burst of requests took over {PATIENCE} s") from None


async def run_round(clients: list[Client], requests: int) -> None:
    slow_turns = min(SLOW_TURNS, requests // 10)
    await finish(clients[0].talk_slowly(slow_turns))
    left, bursts = requests - slow_turns, cycle(BURSTS)
    while left:
        crowd, size = next(bursts)
        size = min(size, left)
        shares = (len(range(index, size, crowd)) for index in range(crowd))
        pauses = crowd < len(clients)
        await finish(*(clients[index].run(share, pauses) for index, share in enumerate(shares)))
        left -= size


def soak(server: Server, seed: int, requests: int) -> Counter[str]:
    handles = count_handles(server)
    forms = usable_forms(server)
    tally: Counter[str] = Counter(dict.fromkeys(MUST_HAPPEN, 0))
    if forms:
        tally["tokens seen to be forced"] = 0
    clients = [Client(server, f"{seed}/{index}", forms, tally) for index in range(max(BURSTS)[0])]
    memory = []
    for index in range(ROUNDS):
        asyncio.run(run_round(clients, len(range(index, requests, ROUNDS))))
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


def count_from_metrics(metrics: dict[str, float], plans: list[dict[int, str]]) -> dict[str, int]:
    def of_device(name: str, device: int) -> float:
        return metrics[f'calrt_device_{name}{{device="{device}"}}']

    counts: dict[str, float] = {}
    for kind in ("cached", "warmed", "drafted", "accepted"):
        counts[f"server: {kind} tokens"] = metrics[f"calrt_{kind}_tokens_total"]
    rejected = counts["server: drafted tokens"] - counts["server: accepted tokens"]
    counts["server: rewound tokens of drafts"] = rejected
    for outcome in ("cancelled", "failed"):
        counts[f"server: {outcome}"] = metrics[f'calrt_requests_total{{outcome="{outcome}"}}']
    for device, plan in enumerate(plans):
        counts[f"server: faults of device {device}"] = of_device("faults_total", device)
        met = (kind for job, kind in plan.items() if job <= of_device("jobs_total", device))
        for kind in met:
            counts[f"faults: {kind}"] = counts.get(f"faults: {kind}", 0) + 1
    for device, sickness in enumerate(SICKNESSES, len(plans)):
        # The first rest only starts the sickness.
        counts[f"server: further rests with {sickness}"] = max(
            of_device("rests_total", device) - 1, 0
        )
        counts[f"server: out of service with {sickness}"] = not of_device("ready", device)
    return {name: int(count) for name, count in counts.items()}


def judge(tally: Counter[str], requests: int) -> None:
    for name, count in sorted(tally.items()):
        print(f"{count:9} {name}")
    require(
        tally.pop("server: failed") <= tally["faults: nan"] * KV_ROWS,
        "more requests failed than NaN logits explain",
    )
    if requests >= REQUESTS_TO_MEET_EVERY_FEATURE:
        missed = [name for name, count in tally.items() if count == 0]
        require(not missed, "this never happened:", *missed)
    else:
        print(f"what came into play is not judged under {REQUESTS_TO_MEET_EVERY_FEATURE} requests")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=100_000, help="default 100000")
    parser.add_argument("--seed", type=int, default=1, help="default 1")
    add_programs_option(parser)
    arguments = parser.parse_args()

    rng = random.Random(arguments.seed)
    plans = [plan_faults(rng, max(arguments.requests, 100)) for _ in range(2)]
    # The fake spins through the last 200 µs of a job, to be exact. The server inherits this, and
    # then oversleeps them.
    with suppress(OSError):
        Path("/proc/self/timerslack_ns").write_text("200000")
    start = time.monotonic()
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(arguments.programs, make_package(Path(folder)), *server_options(plans)) as server,
    ):
        tally = soak(server, arguments.seed, arguments.requests)
        tally.update(count_from_metrics(server.metrics(), plans))
        print(
            f"{time.monotonic() - start:.0f} s, with {cpu_seconds(server):.0f} CPU seconds in the "
            f"server and {time.process_time():.0f} in the clients"
        )
    judge(tally, arguments.requests)
    print(f"passed: {arguments.requests} requests, seed {arguments.seed}")


if __name__ == "__main__":
    try:
        main()
    except SoakError as error:
        raise SystemExit(f"FAILED: {error}") from None
