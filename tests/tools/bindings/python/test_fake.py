"""Python functions in the fake device, and its faults."""

import traceback

import numpy as np
import pytest
from calrt.testing import Graph, build_package

import calrt

ZEROS = np.zeros(4, "f4")


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b, n: {"q": b * n, "p": a - b},
        lambda n, b, a: (a - b, b * n),
        lambda first, second, n: (first - second, second * n),
        lambda **given: (given["a"] - given["b"], given["b"] * given["n"]),
    ],
)
def test_a_function_gets_what_its_signature_asks(tmp_path, function):
    graph = Graph({"a": "1xint32", "b": "1xint32"}, {"p": "1xint32", "q": "1xf32"}, ["m", "n"])
    fake = calrt.FakeDevice(graphs={"g": function})
    session = calrt.Session(build_package(tmp_path, {"g": graph}), fake)
    feed, csrs = {"a": [7], "b": [2]}, {"n": 10}
    for outputs in [session.run(None, feed, csrs=csrs), *session.map([feed], csrs=csrs)]:
        assert [each.tolist() for each in outputs] == [[5], [20]]


def test_a_function_may_keep_its_inputs(package):
    kept = []
    fake = calrt.FakeDevice(graphs={"g": lambda x: kept.append(x) or x})
    with calrt.Session(package(), fake) as session:
        list(session.map([ZEROS + index for index in range(4)]))
    fake.close()
    assert [x[0] for x in kept] == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "error", [ZeroDivisionError("mine"), KeyboardInterrupt(), calrt.DeviceError()]
)
def test_an_exception_comes_back_as_itself_and_is_not_retried(package, error, caplog):
    calls = []

    def kernel(x):
        calls.append(x[0])
        if x[0] == 1:
            raise error
        return x

    session = calrt.Session(package(), calrt.FakeDevice(graphs={"g": kernel}))
    for call in [lambda: session.run(None, ZEROS + 1), lambda: list(session.map([ZEROS + 1] * 3))]:
        with pytest.raises(type(error)) as caught:
            call()
        assert caught.value is error
        assert traceback.extract_tb(error.__traceback__)[-1].name == "kernel"
        assert session.run(None, ZEROS + 2)[0][0] == 2
    assert (calls, caplog.messages) == ([1, 2, 1, 2], [])


def test_a_dropped_maps_job_raises_at_no_one_else(package):
    fake = calrt.FakeDevice(graphs={"g": lambda x: x * (1 // int(x[0]))})
    session = calrt.Session(package(), fake)
    for later in [lambda x: session.run(None, x), lambda x: next(session.map([x]))]:
        next(session.map([ZEROS + 1, ZEROS]))
        assert later(ZEROS + 1)[0][0] == 1


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x[:2], r"y.* is f32 \[4\], and was given f32 \[2\]"),
        (lambda x: None, "y.*not NoneType"),
        (lambda x: {"z": x}, r"must return the outputs \['y'\], and returned \['z'\]"),
        (lambda x: (x, x), "another number"),
    ],
)
def test_a_wrong_result_is_explained(package, function, message):
    fake = calrt.FakeDevice(graphs={"g": function})
    with pytest.raises(calrt.InputError, match=message):
        calrt.Session(package(), fake).run(None, ZEROS)
    assert fake.job_count == 1


def test_a_function_may_use_another_device_but_not_its_own(package, echo):
    inner = echo()
    fake = calrt.FakeDevice(graphs={"g": lambda x: inner.run(None, x + 1)[0]})
    outer = calrt.Session(package(name="outer"), fake)
    assert outer.run(None, ZEROS)[0][0] == 1
    inner = outer
    with pytest.raises(calrt.InputError, match="in the middle of the call"):
        outer.run(None, ZEROS)


def test_a_misspelt_graph_gets_a_warning(package, caplog):
    calrt.Session(package(), calrt.FakeDevice(graphs={"G": abs}))
    assert "functions for ['G'] and the package has ['g']" in caplog.text


@pytest.mark.parametrize(
    ("fault", "code"),
    [("error", "device_failed"), ("hang", "device_timeout"), ("unplug", "device_lost")],
)
def test_a_fault_is_retried_or_raised_and_the_next_job_works(package, caplog, fault, code):
    def session(retries):
        fake = calrt.FakeDevice(graphs={"g": lambda x: x + 1}, fault=f"{fault}@1")
        return calrt.Session(package(), fake, retries=retries, timeout=0.05)

    assert session(1).run(None, ZEROS)[0][0] == 1
    assert "retry 1 of 1" in caplog.text
    strict = session(0)
    with pytest.raises(calrt.DeviceError) as caught:
        strict.run(None, ZEROS)
    assert caught.value.code == code
    assert strict.run(None, ZEROS)[0][0] == 1


def test_options_are_those_of_the_uri(package):
    fake = calrt.FakeDevice(job_ms=2, copy=False, fault="nan@2")
    session = calrt.Session(package(), fake)
    assert [np.isnan(y).all() for (y,) in session.map([ZEROS] * 2)] == [False, True]
    assert (fake.job_count, fake.busy_seconds) == (2, pytest.approx(0.004))
    assert (fake.name, fake.is_hardware) == ("fake", False)
    for wrong in [{"jobs_ms": 1}, {"fault": "fire@1"}, {"graphs": {"g": 1}}]:
        with pytest.raises(calrt.InputError):
            calrt.FakeDevice(**wrong)
