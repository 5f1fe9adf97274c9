"""Batching, asyncio and cancelling."""

import asyncio
import contextlib
import json
import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from llm_rig import END, ROOT, SMALL, counting, eventually, with_ascii_text

import calrt


@pytest.fixture
def gate():
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture
def gated(gate):
    """A model that gives no token until the gate opens."""
    device = calrt.FakeDevice(logits=lambda seen: gate.wait(30) and counting(seen))
    with calrt.LLM(SMALL, device) as llm:
        yield llm
        gate.set()


@pytest.fixture
def slow():
    """A model whose replies take most of a minute."""
    with calrt.LLM(SMALL, "fake:job_ms=200") as llm:
        yield llm


def is_cancelled(llm):
    return (llm.status()["cancelled"], llm.status()["running"]) == (1, 0)


def test_threads_share_jobs(gated, gate):
    with ThreadPoolExecutor(4) as pool:
        replies = pool.map(lambda first: gated.generate([first], max_tokens=50), range(4))
        eventually(lambda: gated.status()["running"] == 4)
        gate.set()
        assert [reply.tokens[-1] for reply in replies] == [50, 51, 52, 53]
    assert gated.devices[0].job_count < 4 * 50 / 3


def test_tasks_share_jobs_and_take_no_thread_or_descriptor_each(gated, gate):
    def resources():
        return len(os.listdir("/proc/self/task")) + len(os.listdir("/proc/self/fd"))

    async def last_token(first):
        if first % 2:
            return (await gated.agenerate([first], max_tokens=20)).tokens[-1]
        stream = await gated.agenerate([first], max_tokens=20, stream=True)
        return [token async for piece in stream for token in piece.tokens][-1]

    async def main():
        before = resources()
        tasks = asyncio.gather(*map(last_token, range(300)))
        while gated.status()["queued"] < 296:
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.01)
        assert resources() <= before + 1
        gate.set()
        return await tasks

    assert asyncio.run(main()) == list(range(20, 320))
    assert gated.devices[0].job_count < 300 * 20 / 2


def test_loops_in_several_threads_share_a_model(gated, gate):
    gate.set()
    with ThreadPoolExecutor(4) as pool:
        replies = pool.map(lambda n: asyncio.run(gated.agenerate([n], max_tokens=40)), range(8))
        assert [reply.tokens[-1] for reply in replies] == list(range(40, 48))


def test_a_full_queue_is_an_error():
    llm = calrt.LLM(SMALL, "fake:job_ms=200", max_queued=0)
    with pytest.raises(calrt.Error) as caught:
        [llm.generate([1], stream=True) for _ in range(5)]
    assert caught.value.code == "queue_full"


def test_dropping_a_stream_cancels_it(slow):
    for _ in slow.generate([1], stream=True):
        break
    eventually(lambda: is_cancelled(slow))


def test_a_closed_stream_keeps_its_part(slow):
    with slow.generate([1], stream=True) as stream:
        first = next(stream)
    assert list(stream) == []
    assert (stream.result().finish_reason, stream.result().tokens[:1]) == (
        "cancelled",
        first.tokens,
    )


@pytest.mark.parametrize("manager", [lambda stream: stream, contextlib.aclosing])
def test_leaving_an_async_with_closes_the_stream(slow, manager):
    async def main():
        async with manager(await slow.agenerate([1], stream=True)) as stream:
            await anext(stream)
        return [piece async for piece in stream], (await stream.aresult()).finish_reason

    assert asyncio.run(main()) == ([], "cancelled")
    eventually(lambda: is_cancelled(slow))


def test_aclose_ends_the_iteration_of_another_task(slow):
    async def main():
        stream = await slow.agenerate([1], stream=True)
        reader = asyncio.ensure_future(anext(stream, None))
        await asyncio.sleep(0)
        await stream.aclose()
        await stream.aclose()
        return await reader

    assert asyncio.run(main()) is None
    eventually(lambda: is_cancelled(slow))


@pytest.mark.parametrize("where", ["whole", "between pieces", "in the loop's body"])
def test_cancelling_a_task_cancels_its_request(slow, where):
    kept = []

    async def read():
        if where == "whole":
            await slow.agenerate([1])
        kept.append(await slow.agenerate([1], stream=True))
        async for _ in kept[0]:
            await asyncio.sleep(60 if where == "in the loop's body" else 0)

    async def main():
        task = asyncio.create_task(read())
        await asyncio.sleep(0.5)
        task.cancel()
        await asyncio.wait([task])
        return task

    assert asyncio.run(main()).cancelled()
    eventually(lambda: is_cancelled(slow))


def test_closing_the_model_fails_its_readers_and_does_not_cut_them_short_in_silence(slow):
    with ThreadPoolExecutor() as pool:
        readers = [
            pool.submit(slow.generate, [1]),
            pool.submit(lambda: list(slow.generate([1], stream=True))),
            pool.submit(asyncio.run, slow.agenerate([1])),
            pool.submit(slow.logits, [2] * 250),
        ]
        eventually(lambda: slow.status()["running"] == 4)
        slow.close()
        assert [type(reader.exception()) for reader in readers] == [calrt.InputError] * 4


def test_a_long_request_and_a_logits_function_s_exception_work_in_a_task(tmp_path):
    llm = calrt.LLM(
        with_ascii_text(tmp_path / "model"), calrt.FakeDevice(logits=lambda seen: 1 / 0)
    )
    with pytest.raises(calrt.ContextFullError):
        asyncio.run(llm.achat("a" * 100_000))
    with pytest.raises(ZeroDivisionError):
        asyncio.run(llm.achat("a"))


def test_the_example_service_streams_to_several_clients(tmp_path):
    follow = "/".join(map(str, [*b">Hi", END]))
    command = [
        sys.executable,
        ROOT / "examples/python/chat_service.py",
        with_ascii_text(tmp_path / "m"),
    ]
    with subprocess.Popen(
        [*command, "--port", "0", "--device", f"fake:follow={follow}"], stdout=subprocess.PIPE
    ) as service:
        try:
            address = ("127.0.0.1", int(service.stdout.readline().split()[-1]))
            with (
                socket.create_connection(address, 30) as a,
                socket.create_connection(address, 30) as b,
            ):
                for client in (a, b):
                    client.sendall(b"Hello\n" + b"a" * 300 + b"\nAgain\n")
                    client.shutdown(socket.SHUT_WR)
                for client in (a, b):
                    with client.makefile() as lines:
                        events = [json.loads(line) for line in lines]
                    answer = [{"content": "H"}, {"content": "i"}, {"finish_reason": "stop"}]
                    assert events[:3] == events[4:] == answer
                    assert "context" in events[3]["error"]
        finally:
            service.terminate()
