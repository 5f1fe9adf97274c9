"""One test of a kernel, for the fake, a board and a recording. docs/python.md has the commands."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

import calrt


@pytest.fixture
def package(tmp_path: Path) -> Path:
    """Return the folder of your compiled package here."""
    graph = calrt.testing.Graph(inputs={"x": "8x64xbf16"}, outputs={"y": "8x64xbf16"})
    return calrt.testing.build_package(tmp_path, {"softmax": graph})


def softmax(x: NDArray[Any], precision: str = "f4") -> NDArray[Any]:
    powers = np.exp(x.astype(precision) - x.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


@pytest.mark.calrt_fake(graphs={"softmax": softmax})
@pytest.mark.parametrize("scale", [0.1, 1, 10])
def test_softmax(package: Path, calrt_device: calrt.Device, scale: float) -> None:
    # Rounded first, so that the reference starts from the numbers that the board gets.
    x = np.random.default_rng(0).normal(0, scale, (8, 64)).astype("bfloat16")
    (y,) = calrt.Session(package, calrt_device).run(None, {"x": x})
    calrt.testing.assert_close(y, softmax(x, "f8"), max_ulp=1)
