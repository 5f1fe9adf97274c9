"""The examples for graphs, on the real manifests and a board's output, and on dort's stand-in."""

import shutil

import numpy as np
import pytest
from ml_dtypes import bfloat16

import calrt


@pytest.fixture
def dort(program):
    return f"dort:program={program('dort-stand-in')},lock=external"


def test_ten_lines_check_resize_against_the_board(root, real_package, python):
    example = root / "examples/python/check_resize.py"
    assert "'passed': True" in python(example, *real_package("resize"))


def test_the_kernel_test_on_the_fake(root, python):
    example = root / "examples/python/test_kernel.py"
    plugins = ["-p", "calrt.pytest_plugin", "-p", "no:cacheprovider"]
    assert "3 passed" in python("-m", "pytest", *plugins, example, CALRT_DEVICE="")


def test_the_chain(root, python):
    assert "100 frames" in python(root / "examples/python/chain.py")


@pytest.mark.parametrize(("name", "channels"), [("resize", 16), ("resize_big", 256)])
def test_a_boards_output_comes_through_dort(real_package, dort, name, channels):
    folder, board = real_package(name)
    shutil.copyfile(board / "out_y.bin", folder / "stand-in.out_y.bin")
    x = np.fromfile(board / "in_x.bin", bfloat16).reshape(32, 32, channels)
    with calrt.Session(folder, dort) as untyped, pytest.raises(calrt.InputError, match="tensors="):
        untyped.run(None, x)

    views = {"in_x": f"32x32x{channels}xbf16", "out_y": f"64x64x{channels}xbf16"}
    with calrt.Session(folder, dort, tensors=views) as session:
        for (y,) in [session.run(None, {"in_x": x}), *session.map([x, x])]:
            assert (y.shape, y.tobytes()) == (
                (64, 64, channels),
                (board / "out_y.bin").read_bytes(),
            )
        assert session.last_timing().deploy_seconds > 0


def test_dort_gets_the_inputs_bytes(package, dort, monkeypatch):
    monkeypatch.setenv("DORT_STAND_IN_KERNEL", 'cp "$IN" "$OUT"')
    with calrt.Session(package("8xbf16", shared_slots=True), dort) as session:
        assert session.run(None, np.arange(8.0))[0].tolist() == list(range(8))


def test_sessions_that_name_a_board_share_it_and_the_last_frees_it(package, program, tmp_path):
    uri = f"dort:program={program('dort-stand-in')},lock={tmp_path}/lock"
    folder = package("4xuint8", shared_slots=True)
    session = calrt.Session(folder, uri)
    session = calrt.Session(folder, uri)  # As a notebook's cell that is run again.
    calrt.Session(folder, uri).close()
    assert session.run(None, [1, 2, 3, 4])[0].tolist() == [2, 3, 4, 5]
    with pytest.raises(calrt.DeviceError) as caught:
        calrt.Device(uri)
    assert caught.value.code == "device_busy"

    session.close()
    next(folder.glob("*.bin")).unlink()
    with pytest.raises(calrt.PackageError) as caught:
        calrt.Session(folder, uri)
    calrt.Device(uri).close()


def test_a_model_whose_second_device_fails_frees_the_first(root, program, tmp_path):
    uri = f"dort:program={program('dort-stand-in')},lock={tmp_path}/lock"
    folder = root / "testdata/small-llm"
    with pytest.raises(calrt.InputError, match="no device named") as kept:
        calrt.LLM(folder, [uri, "misspelt"])
    calrt.Device(uri).close()
    assert kept.value.code == "usage"
