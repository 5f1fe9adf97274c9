"""assert_close, the fixture and the builder."""

import json
import subprocess

import numpy as np
import pytest
from calrt.testing import Graph, assert_close, build_package
from ml_dtypes import bfloat16

import calrt

ONES = np.ones((2, 3), bfloat16)
# The step of bf16 above 1 is 2**-7.
OFF_BY_TWO = np.array([[1, 1, 1], [1, 1 + 2 / 128, 1]])


def test_ulps_are_those_of_the_actual_type():
    metrics = assert_close(ONES, OFF_BY_TWO, max_ulp=2)
    assert (metrics["max_ulp"], metrics["max_abs_error"]) == (2, 2 / 128)
    assert (metrics["worst_index"], metrics["equal_share"]) == ([1, 1], 5 / 6)
    assert assert_close(ONES.astype("f4"), OFF_BY_TWO, atol=1)["max_ulp"] == 2 << 16
    assert assert_close(ONES.astype("f8"), OFF_BY_TWO, type="bf16", max_ulp=2) == metrics


@pytest.mark.parametrize(
    ("name", "loose", "tight"),
    [
        ("atol", 0.02, 0.01),
        ("rtol", 0.02, 0.01),
        ("max_ulp", 2, 1),
        ("min_cosine", 0.9999, 0.99999),
        ("min_psnr", 40, 50),
    ],
)
def test_each_tolerance(name, loose, tight):
    assert_close(ONES, OFF_BY_TWO, **{name: loose})
    with pytest.raises(AssertionError, match="FAILED"):
        assert_close(ONES, OFF_BY_TWO, **{name: tight})


def test_shapes_nans_and_the_page(tmp_path):
    with pytest.raises(AssertionError, match=r"shape \(2, 3\), and expected \(3,\)"):
        assert_close(ONES, np.ones(3))
    with pytest.raises(AssertionError, match="NaN"):
        assert_close(ONES, OFF_BY_TWO * np.nan, atol=9, html=tmp_path / "a.html", name="<y>")
    page = (tmp_path / "a.html").read_text()
    assert "NaN" in page and "<y>" not in page
    for wrong in [{"atol": -1}, {"max_ulp": -1}, {"type": "f64"}]:
        with pytest.raises(calrt.InputError):
            assert_close(ONES, ONES, **wrong)


def test_the_message_and_the_metrics_are_the_commands(package, program, tmp_path):
    folder = package("4xuint8", "2x3xint16")
    x, expected = np.arange(4, dtype="u1"), np.arange(6).reshape(2, 3)
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "y.npy", expected)
    options = "--device fake --input x.npy --expect y.npy"
    command = [program("calrt-run"), folder, *options.split()]
    (y,) = calrt.Session(folder, "fake").run(None, x)

    with pytest.raises(AssertionError) as caught:
        assert_close(y, expected, name="y")
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert str(caught.value) in printed.stdout + printed.stderr
    printed = subprocess.run(
        [*command, "--atol", "1e6", "--json"], cwd=tmp_path, capture_output=True
    )
    assert [assert_close(y, expected, name="y", atol=1e6)] == json.loads(printed.stdout)[
        "comparisons"
    ]


def test_the_fixture_records_and_replays_each_test(package, python, tmp_path):
    package()
    (tmp_path / "test_kernel.py").write_text("""
import calrt, pytest

@pytest.mark.calrt_fake(graphs={"g": lambda x: x * 2})
@pytest.mark.parametrize("value", [1, 2], ids=["a/b", "a b"])
def test_double(calrt_device, value):
    assert calrt.Session("package", calrt_device).run(None, [value] * 4)[0][0] == value * 2
    print("on", calrt_device.uri)
""")
    command = ["-m", "pytest", "-s", "-p", "calrt.pytest_plugin", "--strict-markers"]
    recorded = python(*command, "--calrt-record", "re,cords", CALRT_DEVICE="fake:job_ms=1")
    assert recorded.count("on fake:job_ms=1") == 2
    assert len(list(tmp_path.glob("re,cords/*.rec"))) == 2
    assert python(*command, CALRT_DEVICE="replay:path=re,,cords").count("on replay:") == 2


def test_the_builder_refuses_what_it_should(tmp_path):
    with pytest.raises(calrt.InputError, match="offsets"):
        build_package(tmp_path, {"g": Graph({"x": "4xf32@8"}, {"y": "4xf32"})})
    (tmp_path / "model_memory_reserved_info.txt").write_text("n_batch 1\n")
    with pytest.raises(calrt.InputError):
        build_package(tmp_path, {"g": Graph({"x": "4xf32"}, {"y": "4xf32"})})
    assert (tmp_path / "model_memory_reserved_info.txt").read_text() == "n_batch 1\n"
