"""Turns whatever holds numbers into an array that the native code reads as it is."""

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

import calrt
from calrt._errors import InputError

DTYPES: dict[str, np.dtype[Any]] = {
    "bf16": np.dtype(ml_dtypes.bfloat16),
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    **{
        f"{kind}{bits}": np.dtype(f"{kind}{bits}")
        for kind in ("int", "uint")
        for bits in (8, 16, 32, 64)
    },
}

_BY_NAME = {dtype.name: dtype for dtype in DTYPES.values()} | {"bool": DTYPES["uint8"]}


def _as_array(given: Any) -> NDArray[Any]:
    if isinstance(given, np.ndarray) or not hasattr(given, "__dlpack__"):
        return np.asarray(given)
    # PyTorch exports no tensor that autograd follows, and a lazily negated one without its signs.
    for step in ("detach", "resolve_neg"):
        if hasattr(given, step):
            given = getattr(given, step)()
    bits = calrt._native.bf16_bits(given)
    return np.from_dlpack(given) if bits is None else np.asarray(bits).view(DTYPES["bf16"])


def plain_array(given: object, name: str) -> NDArray[Any]:
    """In row-major order, with one of the very objects in DTYPES. Copies only if it must."""
    try:
        array = _as_array(given)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{name} cannot be read as an array in host memory: {error}") from error
    dtype = _BY_NAME.get(array.dtype.name)
    if dtype is None:
        what = getattr(given, "dtype", type(given).__name__)
        raise InputError(
            f"{name} takes an array of integers or floats, not {what};"
            " numpy.frombuffer makes one of raw bytes, and astype of other numbers"
        )
    return np.asarray(array, dtype, order="C").view(dtype)
