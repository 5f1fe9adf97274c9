"""Sessions, their maps, and sharing a device."""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from calrt.testing import Graph, build_language_package, build_package

import calrt


def formula(data, size):
    """The fake's output, from docs/testing.md."""
    h, output = 2166136261, []
    for byte in data:
        h = (h ^ byte) * 16777619 % 2**32
    for _ in range(size):
        h = (h * 1664525 + 1013904223) % 2**32
        output.append(h >> 24)
    return bytes(output)


def frames(count):
    return [np.full(4, index, "f4") for index in range(count)]


def firsts(results):
    return [y[0] for (y,) in results]


def test_inputs_go_by_name_and_outputs_come_as_asked(tmp_path):
    graph = Graph({"a": "3xuint8", "b": "2xuint8"}, {"p": "4xuint8", "q": "5xuint8"})
    session = calrt.Session(build_package(tmp_path, {"g": graph}), "fake")
    feed = {"b": [4, 5], "a": [1, 2, 3]}
    both = formula([1, 2, 3, 4, 5], 9)
    p, q = both[:4], both[4:]
    for names, expected in [
        (None, [p, q]),
        ([], [p, q]),
        (["q"], [q]),
        (["q", "p", "q"], [q, p, q]),
    ]:
        for outputs in [session.run(names, feed), *session.map([feed, feed], names)]:
            assert [each.tobytes() for each in outputs] == expected
    assert repr(session).startswith(
        "<calrt.Session g(a: uint8[3], b: uint8[2]) -> (p: uint8[4], q: uint8[5]) of"
    )


def test_views_with_offsets_and_parts(package):
    views = {"x": "2xuint8@1", "y.head": "1xuint16", "y.tail": "2x2xuint8@4"}
    session = calrt.Session(package("1xuint32", "2xuint32"), "fake", tensors=views)
    whole = formula([0, 7, 8, 0], 8)
    assert [each.name for each in session.get_outputs()] == ["y"]
    names = ["y.tail", "y", "y.head"]
    for outputs in [session.run(names, [7, 8]), *session.map([[7, 8]], names)]:
        assert [each.tobytes() for each in outputs] == [whole[4:], whole, whole[:2]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: s.run(None, {}), r"takes the inputs \['x'\], and was given \[\]"),
        (lambda s: s.run(None, {"z": 1}), r"was given \['z'\]"),
        (lambda s: s.run(None, {"x": [0] * 4, "z": 1}), r"was given \['x', 'z'\]"),
        (lambda s: s.run(["z"], [0] * 4), r"no output 'z'; the choices are \['y'\]"),
        (lambda s: s.run("y", [0] * 4), r"a list, such as \['y'\]"),
        (lambda s: s.run(None, [0] * 4, csrs={"n": 1}), "no control register 'n'"),
        (lambda s: s.map({"x": frames(2)}), "an iterable of frames"),
        (lambda s: s.map(frames(2), ["z"]), "no output 'z'"),
        (lambda s: calrt.Session(s.package, "fake", graph="h"), "no graph 'h'"),
        (lambda s: calrt.Session(s.package, "fake", tensors={"x": "5xf32"}), "x"),
        (lambda s: calrt.Session(s.package, "fake", tensors={"x": "big"}), "big"),
        (lambda s: calrt.Session(s.package, "fake", timeout=float("nan")), "timeout"),
        (lambda s: calrt.Session(s.package, "fake", retries=-1), "retries"),
        (lambda s: calrt.Session(s.package, 0), "device is a calrt.Device or a URI"),
    ],
)
def test_a_wrong_call_says_why_and_changes_nothing(echo, call, message):
    session = echo()
    with pytest.raises(calrt.InputError, match=message):
        call(session)
    assert session.run(None, [1, 2, 3, 4])[0].tolist() == [1, 2, 3, 4]


def test_one_of_several_graphs_is_chosen(tmp_path):
    graphs = {name: Graph({"x": "1xf32"}, {name: "1xf32"}) for name in "ab"}
    build_package(tmp_path, graphs)
    with pytest.raises(calrt.InputError, match=r"graph=NAME: \['a', 'b'\]"):
        calrt.Session(tmp_path, "fake")
    assert calrt.Session(tmp_path, "fake", graph="b").get_outputs()[0].name == "b"


def test_the_environment_names_the_default_device(package, monkeypatch):
    monkeypatch.setenv("CALRT_DEVICE", "fake:job_ms=1")
    assert calrt.Session(package()).device.uri == "fake:job_ms=1"


def test_a_missing_package_is_a_package_error(tmp_path):
    with pytest.raises(calrt.PackageError, match=r"caf\\xe9|caf") as caught:
        calrt.Session(tmp_path / "caf\udce9", "fake")
    assert caught.value.code == "bad_package"


def test_weights_may_lie_elsewhere(package, tmp_path):
    folder = package()
    (weights,) = folder.glob("*.bin")
    moved = weights.rename(tmp_path / "moved")
    with pytest.raises(calrt.PackageError, match=weights.name):
        calrt.Session(folder, "fake")
    findings = calrt.inspect(folder, weight_files={weights.name: moved})["findings"]
    assert [each["code"] for each in findings] == ["not_a_language_model"]
    calrt.Session(folder, "fake", weight_files={weights.name: moved}).run(None, [0] * 4)
    with pytest.raises(calrt.InputError, match=f"typo.*{weights.name}"):
        calrt.Session(folder, "fake", weight_files={"typo": moved})


def test_the_last_timing(package):
    session = calrt.Session(package("25000xf32"), "fake:job_ms=20,link_mbps=10")
    assert session.last_timing() is None
    x = np.zeros(25000)
    for work in [lambda: session.run(None, x), lambda: list(session.map([x]))]:
        work()
        timing = session.last_timing()
        assert timing.job_seconds >= 0.02
        assert min(timing.write_seconds, timing.read_seconds) >= 0.01
        assert timing.deploy_seconds == 0


@pytest.mark.parametrize("shared_slots", [False, True])
def test_a_map_has_the_next_job_running_while_a_result_is_used(package, shared_slots):
    fake = calrt.FakeDevice(graphs={"g": lambda x: x})
    session = calrt.Session(package(shared_slots=shared_slots), fake)
    seen = [(y[0], fake.job_count) for (y,) in session.map(iter(frames(4)))]
    assert seen == [(0, 2), (1, 3), (2, 4), (3, 4)]
    assert list(session.map([])) == []


def test_a_map_survives_faults_though_its_array_is_reused(echo):
    def refilled():
        x = np.zeros(4, "f4")
        for index in range(8):
            x[:] = index
            yield x

    assert firsts(echo(fault="error@2/unplug@7").map(refilled())) == list(range(8))


def test_a_map_gives_every_result_before_a_bad_frame(echo):
    def broken():
        yield from frames(2)
        raise OSError("the camera is gone")

    for source, error in [(broken(), OSError), ([*frames(2), "text"], calrt.InputError)]:
        results = echo().map(source)
        assert firsts([next(results), next(results)]) == [0, 1]
        with pytest.raises(error):
            next(results)


def test_maps_and_runs_may_interleave(echo):
    session = echo()
    for index, (one, other) in enumerate(
        zip(session.map(frames(5)), session.map(frames(9)[4:]), strict=True)
    ):
        assert firsts([one, other, session.run(None, [-1] * 4)]) == [index, index + 4, -1]


def test_sessions_share_a_device_across_threads(package):
    fake = calrt.FakeDevice(graphs={"g": lambda x: x + len(x)})
    sessions = [calrt.Session(package(f"{size}xf32", name=f"p{size}"), fake) for size in (2, 3)]

    def work(index):
        session = sessions[index % 2]
        size = session.get_inputs()[0].shape[0]
        given = [np.full(size, index * 100 + frame) for frame in range(40)]
        results = session.map(given) if index < 3 else (session.run(None, x) for x in given)
        return firsts(results) == [x[0] + size for x in given]

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(work, range(6)))


def test_closing(echo):
    session = echo()
    results = session.map(frames(5))
    next(results)
    with session.device as device:
        pass
    for call in [
        lambda: next(results),
        lambda: session.run(None, [0] * 4),
        lambda: calrt.Session(session.package, device),
    ]:
        with pytest.raises(calrt.InputError, match="closed"):
            call()
    session.close()
    assert repr(device) == "<calrt.FakeDevice 'fake', closed>"


def test_a_session_closes_only_a_device_that_it_opened(package):
    device = calrt.Device("fake")
    with calrt.Session(package(), device), calrt.Session(package(), "fake") as owner:
        pass
    assert ("closed" in repr(device), "closed" in repr(owner.device)) == (False, True)


def test_a_device_that_was_opened_for_a_session_closes_with_its_last_user(package):
    first = calrt.Session(package(), "fake")
    second = calrt.Session(package(), first.device)
    (expected,) = first.run(None, [1] * 4)
    del first
    assert second.run(None, [1] * 4)[0].tobytes() == expected.tobytes()
    second.close()
    assert "closed" in repr(second.device)


def test_sessions_that_name_a_served_device_share_it(package, program, tmp_path):
    command = [program("calrt-device"), "serve", "--device", "fake", "--socket", tmp_path / "s"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as server:
        try:
            assert b"serving" in server.stdout.readline()
            first, second = (calrt.Session(package(), f"socket:path={tmp_path}/s") for _ in "ab")
            assert first.run(None, [1] * 4)[0].tobytes() == second.run(None, [1] * 4)[0].tobytes()
        finally:
            server.terminate()


def test_each_of_two_maps_has_its_own_times(package):
    # At 1 MB/s a frame of 4,000 bytes takes at least 4 ms to write.
    session = calrt.Session(package("1000xf32"), calrt.FakeDevice(link_mbps=1))
    one, other = (session.map([np.zeros(1000)] * count) for count in (2, 1))
    next(one)
    next(other)
    next(one)
    assert session.last_timing().write_seconds >= 0.003


@pytest.mark.parametrize("is_open", [False, True])
def test_the_reference_device_refuses_npu_code_before_any_weight(package, root, is_open):
    for make, folder in [(calrt.Session, package()), (calrt.LLM, root / "testdata/small-llm")]:
        with pytest.raises(calrt.DeviceError, match="does not have the target calrt-reference"):
            make(folder, calrt.Device("reference") if is_open else "reference")


def test_a_way_out_is_named_in_pythons_terms(package, root, tmp_path):
    without_weights = package(name="bare")
    next(without_weights.glob("param*")).unlink()
    small = root / "testdata/small-llm"
    for call, way_out in [
        (lambda: calrt.Session(package(), "reference"), 'the device "fake"'),
        (lambda: calrt.Session(without_weights, "fake"), "weight_files"),
        (lambda: calrt.LLM(package(), "fake"), "in a session"),
        (lambda: calrt.LLM(small, "fake").generate("a"), "the tokenizer option"),
        (lambda: calrt.LLM(small, "fake").generate(["a", "b"]), "one text to a call"),
        (lambda: calrt.LLM(small, "fake").generate([{"role": "user"}]), r"messages to chat\(\)"),
        (lambda: calrt.LLM(small, "fake").chat("caf\udce9"), "messages: .* surrogates"),
        (lambda: calrt.inspect(small, vocabulary_size=-1), "vocabulary_size is -1"),
    ]:
        with pytest.raises(calrt.Error, match=way_out) as raised:
            call()
        assert "--" not in re.sub(r"\(.*?\)", "", str(raised.value).replace(str(tmp_path), ""))
    with pytest.raises(TypeError, match="32x32x16xbf16"):
        calrt.Session(package(), "fake", tensors={"x": (2, 2)})


def test_a_recording_replays_and_refuses_another_input(package, tmp_path):
    folder, file = package(), tmp_path / "run.rec"
    with calrt.FakeDevice(graphs={"g": np.negative}, record=file) as fake:
        list(calrt.Session(folder, fake).map(frames(3)))
    uri = f"replay:path={file}"
    assert firsts(calrt.Session(folder, uri).map(frames(3))) == [0, -1, -2]
    with pytest.raises(calrt.DeviceError):
        calrt.Session(folder, uri).run(None, [9] * 4)
    with pytest.raises(calrt.InputError, match="record to another file"):
        calrt.Device(uri, record=file)


def test_inspect_gives_the_commands_report(root, program):
    folder = root / "testdata/qwen3-shaped"
    report = calrt.inspect(folder)
    assert report["plan"]
    printed = subprocess.run([program("calrt-inspect"), folder, "--json"], capture_output=True)
    assert report == json.loads(printed.stdout)


def test_inspect_has_findings_and_takes_overrides(tmp_path):
    folder = build_language_package(tmp_path, vocabulary=96, context_length=64)
    assert calrt.inspect(folder)["plan"]["maximum_sequence_length"] == 64
    assert calrt.inspect(folder, vocabulary_size=90)["plan"]["vocabulary_size"] == 90
    image = next(folder.rglob("*.elf"))
    image.unlink()
    assert any(image.name in each["message"] for each in calrt.inspect(folder)["findings"])
