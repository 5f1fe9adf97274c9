"""Ctrl-C, deleting and exiting, each in a process of its own."""

import textwrap

import pytest

PRELUDE = """
import gc, itertools, os, signal, sys, threading, time, weakref
import numpy as np
import calrt

x = np.ones(4, "f4")

def later(action):
    threading.Timer(0.3, action).start()

def ctrl_c():
    os.kill(os.getpid(), signal.SIGINT)

def until(is_so):
    while not is_so():
        time.sleep(0.005)

signal.signal(signal.SIGINT, signal.default_int_handler)
"""


@pytest.fixture
def script(package, python):
    package()
    return lambda body, **options: python("-c", PRELUDE + textwrap.dedent(body), **options)


@pytest.mark.parametrize("call", ["session.run(None, x)", "list(session.map([x, x]))"])
def test_ctrl_c_interrupts_a_hung_job_and_the_session_goes_on(script, call):
    # The thread that sends it runs only if the wait has released the GIL.
    assert (
        script(f"""
        fake = calrt.FakeDevice(graphs={{"g": lambda x: x + 1}}, fault="hang@1")
        session = calrt.Session("package", fake, timeout=1000)
        threading.Thread(target=lambda: (until(lambda: fake.job_count), ctrl_c())).start()
        try:
            {call}
        except KeyboardInterrupt:
            print("interrupted")
        print(session.run(None, x)[0])
    """)
        == "interrupted\n[2. 2. 2. 2.]\n"
    )


@pytest.mark.parametrize("call", ["session.run(None, x)", "calrt.Session('package', fake)"])
def test_ctrl_c_interrupts_the_wait_for_another_threads_job(script, call):
    assert (
        script(f"""
        fake = calrt.FakeDevice(fault="hang@1")
        session = calrt.Session("package", fake, timeout=1000)
        threading.Thread(target=session.run, args=(None, x), daemon=True).start()
        until(lambda: fake.job_count)
        try:
            later(ctrl_c)
            {call}
        except KeyboardInterrupt:
            print("interrupted")
    """)
        == "interrupted\n"
    )


def test_a_signal_whose_handler_returns_interrupts_nothing(script):
    assert (
        script("""
        signals = []
        signal.signal(signal.SIGINT, lambda *_: signals.append(1))
        fake = calrt.FakeDevice(job_ms=600)
        session = calrt.Session("package", fake)
        later(ctrl_c)
        session.run(None, x)
        until(lambda: signals)
        print(len(signals), fake.job_count)
    """)
        == "1 1\n"
    )


def test_any_order_of_deleting_and_closing(script):
    assert (
        script("""
        for order in itertools.permutations(["fake", "session", "results", "y"]):
            for closes in (False, True):
                held = {"fake": calrt.FakeDevice(graphs={"g": lambda x: x + 1})}
                held["session"] = calrt.Session("package", held["fake"])
                held["results"] = held["session"].map(itertools.repeat(x))
                (held["y"],) = next(held["results"])
                gone = weakref.ref(held["fake"])
                for name in order:
                    if closes and name != "y":
                        held[name].close()
                    del held[name]
                    if "results" in held and not closes:
                        assert next(held["results"])[0][0] == 2
                    assert "y" not in held or held["y"][0] == 2
                assert gone() is None
        print("done")
    """)
        == "done\n"
    )


def test_a_cycle_through_a_function_is_collected(script):
    assert (
        script("""
        class Rig:
            def __init__(self):
                fake = calrt.FakeDevice(graphs={"g": self.kernel}, logits=self.kernel, record="r")
                self.session = calrt.Session("package", fake)
                self.results = self.session.map(itertools.repeat(x))
                next(self.results)

            def kernel(self, x):
                return x

        gone = weakref.ref(Rig())
        gc.collect()
        print(gone(), os.path.exists("r"))
    """)
        == "None True\n"
    )


def test_closing_from_a_function_or_another_thread(script):
    assert (
        script("""
        fake = calrt.FakeDevice(graphs={"g": lambda x: fake.close() or x + 1})
        print(calrt.Session("package", fake).run(None, x)[0][0])
        session = calrt.Session("package", "fake:job_ms=1")
        later(session.close)
        try:
            for _ in session.map(itertools.repeat(x)):
                pass
        except calrt.InputError as error:
            print("closed" if "closed" in str(error) else error)
    """)
        == "2.0\nclosed\n"
    )


@pytest.mark.parametrize("ending", ["", "sys.exit(0)"])
def test_exit_with_a_map_open(script, ending):
    script(f"""
        session = calrt.Session("package", "fake:fault=hang@2", timeout=1000)
        results = session.map(itertools.repeat(x))
        next(results)
        cycle = [results, session]
        cycle.append(cycle)
        {ending}
    """)


@pytest.mark.parametrize(
    "device",
    [
        "calrt.FakeDevice()",
        "calrt.FakeDevice(fault='hang@9')",
        "calrt.FakeDevice(graphs={'g': lambda x: time.sleep(0.001) or x})",
    ],
)
def test_exit_while_daemon_threads_run_jobs(script, device):
    script(f"""
        class SlowExit:
            def __del__(self, sleep=time.sleep):
                sleep(0.3)

        sys.slow = SlowExit()
        fake = {device}
        session = calrt.Session("package", fake, timeout=1000)
        def run():
            while True:
                session.run(None, x)
        def stream():
            for _ in session.map(itertools.repeat(x[::-1])):
                pass
        for work in (run, stream, run):
            threading.Thread(target=work, daemon=True).start()
        until(lambda: fake.job_count >= 9)
    """)


def test_an_exit_handler_may_still_run_a_job(python, package):
    package()
    assert (
        python(
            "-c",
            """
        import atexit
        atexit.register(lambda: print(session.run(None, [0] * 4)[0]))
        import calrt
        session = calrt.Session("package", calrt.FakeDevice(graphs={"g": lambda x: x + 1}))
        """,
        )
        == "[1. 1. 1. 1.]\n"
    )


def test_a_forked_child_is_told_and_leaves_the_parents_recording_whole(script):
    assert (
        script("""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        fake = calrt.FakeDevice(graphs={"g": np.negative}, record="run.rec")
        session = calrt.Session("package", fake)
        results = session.map([x, 2 * x])
        next(results)
        if os.fork() == 0:
            for call in [
                lambda: session.run(None, x),
                lambda: next(results),
                lambda: calrt.Session("package", fake),
            ]:
                try:
                    call()
                except calrt.InputError as error:
                    print("forked" in str(error))
            print(len(calrt.Session("package", "fake").run(None, x)))
            fake.close()
            sys.exit()
        assert os.wait()[1] == 0
        next(results)
        fake.close()
        replayed = calrt.Session("package", "replay:path=run.rec")
        print([int(y[0]) for (y,) in replayed.map([x, 2 * x])])
    """)
        == "True\nTrue\nTrue\n1\n[-1, -2]\n"
    )
