"""Ctrl-C, deleting in any order, forking and exiting: each in a process of its own."""

import textwrap

import pytest
from llm_rig import SMALL

PRELUDE = f"""
import asyncio, gc, itertools, logging, os, signal, sys, threading, time, weakref
import numpy as np
import calrt
SMALL = {str(SMALL)!r}

def slow_logits(history):
    time.sleep(0.005)
    return np.ones(1000)

def press_ctrl_c_once(condition):
    def press():
        while not condition():
            time.sleep(0.01)
        time.sleep(0.3)
        os.kill(os.getpid(), signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=press, daemon=True).start()
"""

DEVICES = pytest.mark.parametrize(
    "device", ["calrt.FakeDevice(job_ms=5)", "calrt.FakeDevice(logits=slow_logits)"]
)


@pytest.fixture
def run(python):
    return lambda script: python("-c", PRELUDE + textwrap.dedent(script)).strip()


@pytest.mark.parametrize(
    "call",
    [
        "llm.generate([1])",
        "list(kept := llm.generate([1], stream=True))",
        "llm.logits([1] * 250)",
        "asyncio.run(llm.agenerate([1]))",
    ],
)
def test_ctrl_c_ends_a_wait_and_its_request(run, call):
    printed = run(f"""
        llm = calrt.LLM(SMALL, "fake:job_ms=400")
        press_ctrl_c_once(lambda: llm.status()["running"])
        try:
            {call}
        except KeyboardInterrupt:
            while not llm.status()["cancelled"]:
                time.sleep(0.01)
            print(len(llm.generate([1], max_tokens=1).tokens) == 1)
    """)
    assert printed == "True"


def test_ctrl_c_ends_loading(run):
    # The weights would take 1,000 s to cross this link, so only the interrupt ends it in time.
    printed = run("""
        from calrt.testing import build_language_package
        folder = build_language_package("large", weight_bytes=2 * 10**9)
        messages = []
        logging.getLogger("calrt").setLevel(logging.INFO)
        logging.getLogger("calrt").addFilter(lambda record: messages.append(record.getMessage()))
        press_ctrl_c_once(lambda: any("deploying" in each for each in messages))
        try:
            calrt.LLM(folder, "fake:link_mbps=2,weights=discard")
        except KeyboardInterrupt:
            print("interrupted")
    """)
    assert printed == "interrupted"


@DEVICES
def test_objects_go_in_any_order_and_leave_no_thread(run, device):
    run(f"""
        threads = len(os.listdir("/proc/self/task"))
        for order in itertools.permutations(["device", "llm", "stream"]):
            held = {{"device": {device}}}
            held["llm"] = calrt.LLM(SMALL, held["device"])
            held["stream"] = held["llm"].generate([1], stream=True)
            for name in order:
                assert "stream" not in held or next(held["stream"]).tokens
                del held[name]
        while len(os.listdir("/proc/self/task")) > threads:
            time.sleep(0.01)
    """)


def test_the_device_s_own_thread_may_collect_or_close_its_model(run):
    run("""
        class Owner:
            def __init__(self, act):
                self.act = act
                self.llm = calrt.LLM(SMALL, calrt.FakeDevice(logits=self.logits))
                self.stream = self.llm.generate([1], stream=True)

            def logits(self, history):
                if len(history) > 3:
                    self.act(self)
                return slow_logits(history)

        def drop(owner):
            del owner.llm, owner.stream

        threads = len(os.listdir("/proc/self/task"))
        gc.disable()
        logging.disable()  # A job may just miss its collected device.
        for act in (lambda owner: owner.llm.close(), drop, lambda owner: None):
            owner = Owner(act)
            time.sleep(0.1)
            gone = weakref.ref(owner)
            del owner
            while gone() or len(os.listdir("/proc/self/task")) > threads:
                gc.collect()
                time.sleep(0.05)
    """)


@DEVICES
def test_exit_with_streams_open(run, device):
    run(f"""
        llm = calrt.LLM(SMALL, {device})
        streams = [llm.generate([n], stream=True) for n in range(8)]
        next(streams[0])
        loop = asyncio.new_event_loop()
        loop.set_exception_handler(lambda *_: None)
        task = loop.create_task(llm.agenerate([1]))
        loop.run_until_complete(asyncio.sleep(0.02))
    """)


@DEVICES
def test_exit_with_daemon_threads_at_work(run, device):
    run(f"""
        llm = calrt.LLM(SMALL, {device})

        def for_ever(call):
            while True:
                call()

        for call in (
            lambda: llm.generate([1]),
            lambda: list(llm.generate([1], stream=True)),
            lambda: llm.logits([1, 2, 3]),
            lambda: asyncio.run(llm.agenerate([1], max_tokens=3)),
            lambda: calrt.LLM(SMALL, {device}).generate([1], max_tokens=2),
            llm.status,
        ):
            threading.Thread(target=for_ever, args=[call], daemon=True).start()
        time.sleep(0.3)
    """)


def test_exit_with_a_logits_function_that_never_returns(run):
    run("""
        logging.disable()
        entered = threading.Event()

        def stuck(history):
            entered.set()
            while True:
                time.sleep(0.001)

        stream = calrt.LLM(SMALL, calrt.FakeDevice(logits=stuck)).generate([1], stream=True)
        entered.wait()
    """)


def test_a_forked_child_is_told_and_leaves_the_parent_s_model_alone(run):
    printed = run("""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        llm = calrt.LLM(SMALL, "fake")
        if os.fork() == 0:
            try:
                llm.generate([1])
            except calrt.InputError as error:
                print("told" if "forked" in str(error) else error)
            sys.exit()
        assert os.wait()[1] == 0
        print(len(llm.generate([1], max_tokens=3).tokens))
    """)
    assert printed == "told\n3"


def test_a_forked_child_does_not_wait_for_the_parent_s_stream(run):
    printed = run("""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        fake = calrt.FakeDevice(fault="hang@1")
        stream = calrt.LLM(SMALL, fake).generate([1], stream=True)
        while not fake.job_count:
            time.sleep(0.005)
        if os.fork() == 0:
            signal.alarm(30)
            for call in (stream.__next__, stream.result, lambda: asyncio.run(stream.aresult())):
                try:
                    call()
                except calrt.InputError as error:
                    print("told" if "forked" in str(error) else error, flush=True)
            os._exit(0)
        assert os.wait()[1] == 0
    """)
    assert printed == "told\ntold\ntold"
