"""Session.run against onnxruntime, and Session.map against C++. bench-python.sh runs this."""

import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from calrt.testing import Graph, build_package

import calrt

TURNS = 3000
CALLS_IN_A_TURN = 10
# As in calrt-bench's frames suite.
FRAMES = 1000
JOB_MS = 5


def print_row(title: str, value: str, against: str, ratio: float, target: str, met: bool) -> None:
    verdict = "met" if met else "MISSED"
    print(f"| {title} | {value} | {against} | {ratio:.3f}x | {target}: {verdict} |", flush=True)


def identity_session(size: int) -> onnxruntime.InferenceSession:
    x, y = (onnx.helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, [size]) for n in "xy")
    graph = onnx.helper.make_graph([onnx.helper.make_node("Identity", ["x"], ["y"])], "g", [x], [y])
    model = onnx.helper.make_model(
        graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 17)]
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )


def median_microseconds(*calls: Callable[[], object]) -> list[float]:
    """The calls take short turns, so that each meets the same machine."""
    turns = [[timeit.timeit(call, number=CALLS_IN_A_TURN) for call in calls] for _ in range(TURNS)]
    return [statistics.median(times) / CALLS_IN_A_TURN * 1e6 for times in zip(*turns, strict=True)]


def measure_run(folder: Path, size: int) -> None:
    build_package(folder, {"g": Graph({"x": f"{size}xf32"}, {"y": f"{size}xf32"})})
    session, peer = calrt.Session(folder, "fake"), identity_session(size)
    feed = {"x": np.ones(size, "f4")}
    ours, theirs = median_microseconds(
        lambda: session.run(None, feed), lambda: peer.run(None, feed)
    )
    against = f"onnxruntime: {theirs:.2f} us"
    print_row(
        f"run, {size} floats",
        f"{ours:.2f} us",
        against,
        ours / theirs,
        "at most 1x",
        ours <= theirs,
    )


def frames_per_second(folder: Path, channels: int, link_mbps: str, shared: bool) -> float:
    graph = Graph({"in_x": f"32x32x{channels}xbf16"}, {"out_y": f"64x64x{channels}xbf16"})
    build_package(folder, {"g": graph}, shared_slots=shared)
    session = calrt.Session(folder, f"fake:job_ms={JOB_MS},link_mbps={link_mbps}")
    frames = itertools.repeat({"in_x": np.ones((32, 32, channels), "bfloat16")}, FRAMES)
    started = time.perf_counter()
    count = sum(1 for _ in session.map(frames))
    return count / (time.perf_counter() - started)


def measure_maps(folder: Path) -> None:
    report = subprocess.check_output(["calrt-bench", "--suite", "frames", "--json"])
    for result in json.loads(report)["results"]:
        shape, link_mbps, addresses = result["name"].removeprefix("frames_").rsplit("_", 2)
        channels = {"resize": 16, "resize_big": 256}[shape]
        ours = frames_per_second(folder, channels, link_mbps, addresses == "shared")
        ratio, against = ours / result["value"], f"C++: {result['value']:.1f} frames/s"
        print_row(
            f"map, {result['title']}",
            f"{ours:.1f} frames/s",
            against,
            ratio,
            "at least 0.95x",
            ratio >= 0.95,
        )


def main() -> None:
    wanted = set(sys.argv[1:]) or {"run", "map"}
    if wanted - {"run", "map"}:
        sys.exit("Usage: bench_python.py [run] [map]")
    print("| Measure | Value | Against | Ratio | Target |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        if "run" in wanted:
            for size in (4, 64):
                measure_run(Path(folder), size)
        if "map" in wanted:
            measure_maps(Path(folder))


if __name__ == "__main__":
    main()
