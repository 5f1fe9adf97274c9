"""What a session takes and gives."""

import gc
import logging
import pickle
import tracemalloc

import numpy as np
import pytest
from ml_dtypes import bfloat16

import calrt

TYPES = {"bf16": bfloat16, "f16": "f2", "f32": "f4"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
X = np.arange(12, dtype="f4").reshape(3, 4)


class OnlyDlpack:
    """As a tensor of another framework."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


class WithGradient:
    """As a PyTorch tensor that autograd follows."""

    def __init__(self, array):
        self.detach = lambda: OnlyDlpack(array)

    def __dlpack__(self, **_):
        raise BufferError("detach it first")


def bf16_through_dlpack(array):
    """NumPy exports no bf16, so this changes the type in an export of the bits."""
    import ctypes

    class Tensor:
        def __dlpack_device__(self):
            return (1, 0)

        def __dlpack__(self, **_):
            capsule = array.view("u2").__dlpack__()
            pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
                ("PyCapsule_GetPointer", ctypes.pythonapi)
            )
            # In a DLTensor the type's code follows the data, the device and the rank.
            ctypes.c_uint8.from_address(pointer_of(capsule, b"dltensor") + 20).value = 4
            return capsule

    return Tensor()


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


FORMS = {
    "plain": lambda x: x,
    "fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "read-only": read_only,
    "swapped": lambda x: x.astype(">f4"),
    "swapped integers": lambda x: x.astype(">i8"),
    "long long": lambda x: x.astype(np.longlong),
    "unaligned": lambda x: np.frombuffer(b"\0" + x.tobytes(), "f4", offset=1).reshape(x.shape),
    "unpickled": lambda x: pickle.loads(pickle.dumps(x.astype(bfloat16))),
    "float64": lambda x: x.astype("f8"),
    "float16": lambda x: x.astype("f2"),
    "bfloat16": lambda x: x.astype(bfloat16),
    "strided bfloat16": lambda x: np.asfortranarray(x.astype(bfloat16)),
    "subclass": lambda x: x.view(np.recarray),
    "list": lambda x: x.tolist(),
    "memoryview": memoryview,
    "dlpack": OnlyDlpack,
    "with a gradient": WithGradient,
    "strided dlpack": lambda x: OnlyDlpack(np.asfortranarray(x)),
    "bf16 dlpack": lambda x: bf16_through_dlpack(np.asfortranarray(x.astype(bfloat16))),
}


@pytest.mark.parametrize("kind", ["bf16", "f32"])
@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_an_array_gives_the_same_result(echo, kind, form):
    session = echo(f"3x4x{kind}")
    given = FORMS[form](X)
    for (y,) in [session.run(None, {"x": given}), *session.map([given])]:
        assert y.dtype == TYPES[kind]
        assert y.tobytes() == X.astype(TYPES[kind]).tobytes()


@pytest.mark.parametrize("kind", ["float32", "bfloat16", "float16", "float64"])
@pytest.mark.parametrize("requires_grad", [False, True])
def test_a_pytorch_tensor_is_read_however_it_lies(echo, kind, requires_grad):
    torch = pytest.importorskip("torch")
    x = torch.tensor(X, dtype=getattr(torch, kind), requires_grad=requires_grad)
    session = echo("3x4xf32")
    for given, expected in [
        (x, X),
        (x.T.contiguous().T, X),
        (x.repeat_interleave(2, dim=1)[:, 1::2], X),
        (x[2].expand(3, 4), X[[2, 2, 2]]),
        (torch.complex(x.float(), x.float()).conj().imag, -X),
    ]:
        for (y,) in [session.run(None, given), *session.map([{"x": given}])]:
            assert y.tolist() == expected.tolist()
            calrt.testing.assert_close(y, given)


@pytest.mark.parametrize("kind", TYPES)
def test_each_type_keeps_its_bits(echo, kind):
    session = echo(f"5x7x{kind}")
    dtype = np.dtype(TYPES[kind])
    x = np.frombuffer(np.random.default_rng(1).bytes(35 * dtype.itemsize), dtype).reshape(5, 7)
    assert session.get_inputs() == [calrt.TensorInfo("x", kind, (5, 7))]
    assert session.get_outputs()[0].dtype == dtype
    for (y,) in [session.run(None, x), *session.map([x])]:
        assert (y.dtype, y.shape, y.tobytes()) == (dtype, (5, 7), x.tobytes())
        assert y.flags.writeable and y.flags.c_contiguous


def test_float32_is_rounded_to_bf16_as_ml_dtypes_does(echo, caplog):
    # Every bf16, with the values around the tie above it, and a few more than fill whole blocks.
    lows = np.array([0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF], "u4")
    x = np.append((np.arange(1 << 16, dtype="u4")[:, None] << 16 | lows).view("f4"), X[1:].ravel())
    (y,) = echo(f"{x.size}xbf16").run(None, x)
    with np.errstate(all="ignore"):
        expected = x.astype(bfloat16)
    numbers = ~np.isnan(x)
    assert y[numbers].tobytes() == expected[numbers].tobytes()
    assert np.isnan(y[~numbers].astype("f4")).all()
    assert f"{(np.isinf(expected.astype('f4')) & np.isfinite(x)).sum()} values too" in caplog.text


def test_bools_and_scalars(echo, package):
    assert echo("2xuint8").run(None, np.array([True, False]))[0].tolist() == [1, 0]
    fake = calrt.FakeDevice(graphs={"g": lambda x: x * 2})
    (y,) = calrt.Session(package("1xf32"), fake, tensors={"x": "f32", "y": "f32"}).run(None, 1.5)
    assert (y.shape, y) == ((), 3)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (np.zeros((2, 2)), r"is uint8 \[4\], and was given f64 \[2, ?2\]"),
        ([0, 1, 256, 3], "element 2 is 256, which uint8 cannot hold"),
        ([0, 0.5, 1, 1], "element 1 is 0.5"),
        (np.zeros(4, complex), "not complex128"),
        (b"abcd", "not bytes.*frombuffer"),
        (None, "not NoneType"),
        ([[1], [2, 3]], "cannot be read as an array"),
    ],
)
def test_a_wrong_array_is_named_and_runs_no_job(echo, given, message):
    session = echo("4xuint8")
    with pytest.raises(calrt.InputError, match=f"x.*{message}"):
        session.run(None, {"x": given})
    assert session.device.job_count == 0


def test_an_overflow_is_logged(echo, caplog):
    (y,) = echo("2xf16").run(None, [1e9, 1.0])
    assert y.tolist() == [np.inf, 1]
    ((logger, level, message),) = caplog.record_tuples
    assert (logger, level) == ("calrt", logging.WARNING)
    assert "1 value too large for f16" in message


def test_numpy_copies_nothing_of_a_plain_array(package):
    session = calrt.Session(package("1048576xbf16", "4xf32"), "fake")
    for x in [read_only(np.zeros(1 << 20, bfloat16)), OnlyDlpack(np.zeros(1 << 20, "f4"))]:
        tracemalloc.start()
        session.run(None, x)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 1 << 19


def test_results_outlive_later_jobs_and_the_session(echo):
    session = echo("1000xint32")
    frames = [np.full(1000, index, "i4") for index in range(20)]
    results = [*session.map(frames[:10]), *(session.run(None, x) for x in frames[10:])]
    session.device.close()
    del session
    gc.collect()
    list(echo("1000xint32").map(frames[::-1]))
    assert [y.tolist() for (y,) in results] == [x.tolist() for x in frames]


def test_a_small_result_does_not_keep_a_large_buffer(package):
    session = calrt.Session(package("65536xf32", "4xf32"), "fake")
    assert all(y.flags.owndata for (y,) in session.map([np.zeros(65536, "f4")] * 3))
