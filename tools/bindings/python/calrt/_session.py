"""Running a graph on arrays."""

import os
import weakref
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from calrt import _native
from calrt._arrays import DTYPES
from calrt._checks import timeout_in_ms, word
from calrt._device import Device, FakeDevice, StrPath, device_for
from calrt._errors import InputError
from calrt._package import load

Feed = Mapping[str, ArrayLike] | ArrayLike
_Self = TypeVar("_Self", bound="Session")
_END = object()


@dataclass(frozen=True)
class TensorInfo:
    """What an input or an output really holds. `type` is a name such as "bf16" or "uint8"."""

    __module__ = "calrt"
    name: str
    type: str
    shape: tuple[int, ...]

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type as NumPy's, which for bf16 is ml_dtypes.bfloat16."""
        return DTYPES[self.type]

    def __str__(self) -> str:
        return f"{self.name}: {self.type}{list(self.shape)}"


@dataclass(frozen=True)
class Timing:
    """Where one job's time went. It deploys only after a fault or another session, or on dort."""

    __module__ = "calrt"
    deploy_seconds: float
    write_seconds: float
    job_seconds: float
    read_seconds: float


def _index_of(name: str, names: Sequence[str], noun: str) -> int:
    if name not in names:
        raise InputError(f"there is no {noun} {name!r}; the choices are {list(names)}")
    return names.index(name)


def _graph_index(name: str | None, graphs: Sequence[str]) -> int:
    if name is None and len(graphs) > 1:
        raise InputError(f"choose a graph with graph=NAME: {list(graphs)}")
    return 0 if name is None else _index_of(name, graphs, "graph")


class Session:
    """One graph of a package, deployed on a device. Any threads may share it.

    device: a Device or its URI. By default $CALRT_DEVICE, or else an attached device.
    graph: which one, if the package has several.
    tensors: what tensors really hold, such as {"in_x": "32x32x16xbf16"}, over calrt.json's.
    weight_files: paths of weight files that lie elsewhere, by their names in the manifest.
    timeout: the most seconds that one job may take. By default 60, and on dort more for weights.
    retries: how often a job is run again after a device fault.
    """

    __module__ = "calrt"

    def __init__(
        self,
        package: StrPath,
        device: Device | str | None = None,
        *,
        graph: str | None = None,
        tensors: Mapping[str, str] | None = None,
        weight_files: Mapping[str, StrPath] | None = None,
        timeout: float | None = None,
        retries: int = 3,
    ) -> None:
        timeout_ms = timeout_in_ms(timeout)
        loaded = load(package, tensors, weight_files)
        index = _graph_index(graph, loaded.graphs)
        self.device = device_for(loaded, device)
        is_held = self.device._is_implicit
        self._let_go = weakref.finalize(self, self.device._let_go) if is_held else None
        try:
            self._graph = _native.Graph(
                loaded, index, self.device, timeout_ms, word("retries", retries)
            )
        except BaseException:
            # A notebook keeps the traceback, which would keep other programs off the board.
            if self._let_go:
                self._let_go()
            raise
        if self._let_go:
            self._let_go.atexit = False
        self.package = os.fspath(package)
        self.graph = loaded.graphs[index]

        inputs, outputs = self._graph.inputs(), self._graph.outputs()
        self._inputs = [TensorInfo(name, kind, tuple(shape)) for name, kind, shape, _ in inputs]
        self._outputs = [TensorInfo(name, kind, tuple(shape)) for name, kind, shape, _ in outputs]
        self._input_names = [each.name for each in self._inputs]
        self._output_names = [each.name for each in self._outputs]
        self._whole_outputs = [index for index, (*_, is_part) in enumerate(outputs) if not is_part]
        self._csr_offsets = dict(self._graph.csrs())
        self._streams: weakref.WeakSet[_native.Frames] = weakref.WeakSet()
        self.device._users.add(self)
        if isinstance(self.device, FakeDevice):
            self.device._warn_if_idle(loaded.graphs)

    def get_inputs(self) -> list[TensorInfo]:
        """The inputs, in the manifest's order."""
        return list(self._inputs)

    def get_outputs(self) -> list[TensorInfo]:
        """The outputs that run(None, ...) gives, in the manifest's order."""
        return [self._outputs[index] for index in self._whole_outputs]

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        *,
        csrs: Mapping[str, int] | None = None,
    ) -> list[NDArray[Any]]:
        """Runs one job, and returns the named outputs, or with None all, in their true types.

        `input_feed` has an array for each input by name; an only input may stand alone. It must
        have the input's shape. Floats are rounded to its type, and integers must fit it exactly.
        An output's name may be that of a part, as "out_y.scores". `csrs` sets control registers.
        """
        return self._graph.run(
            self._in_order(input_feed),
            self._wanted(output_names) if output_names else self._whole_outputs,
            self._csr_values(csrs) if csrs else (),
        )

    def map(
        self,
        frames: Iterable[Feed],
        output_names: Sequence[str] | None = None,
        *,
        csrs: Mapping[str, int] | None = None,
    ) -> Generator[list[NDArray[Any]], None, None]:
        """Yields what run() gives for each frame, and keeps the device busy meanwhile.

        It reads one frame ahead. A frame's arrays are free for reuse once the next is asked for.
        """
        if isinstance(frames, Mapping):
            raise InputError("map takes an iterable of frames, such as ({NAME: x} for x in xs)")
        wanted = self._wanted(output_names) if output_names else self._whole_outputs
        stream = _native.Frames(self._graph, wanted, self._csr_values(csrs or {}))
        self._streams.add(stream)
        return self._results(stream, iter(frames))

    def last_timing(self) -> Timing | None:
        """That of the latest job that gave results, if there is one.

        On dort the first call runs a deployment alone, to tell its time from the job's.
        """
        times = self._graph.last_times()
        return None if times is None else Timing(*times)

    def close(self) -> None:
        """Ends its maps, and lets go of a device that was opened for it. Results stay valid."""
        for stream in list(self._streams):
            stream.close()
        self._graph.close()
        self.device._users.discard(self)
        if self._let_go:
            self._let_go()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, each)) for each in (self._inputs, self.get_outputs()))
        where = f"{self.package!r} on {self.device.uri!r}"
        return f"<calrt.Session {self.graph}({inputs}) -> ({outputs}) of {where}>"

    def _results(
        self, stream: _native.Frames, frames: Iterator[Feed]
    ) -> Generator[list[NDArray[Any]], None, None]:
        try:
            is_more = True
            while is_more:
                try:
                    frame: Any = next(frames, _END)
                    if is_more := frame is not _END:
                        stream.prepare(self._in_order(frame))
                except Exception:
                    # The frame in flight comes before what was wrong with the next.
                    if (outputs := stream.advance()) is not None:
                        yield outputs
                    raise
                if (outputs := stream.advance()) is not None:
                    yield outputs
        finally:
            stream.close()

    def _in_order(self, feed: Any) -> list[Any]:
        names = self._input_names
        if type(feed) is not dict and not isinstance(feed, Mapping):
            if len(names) != 1:
                raise InputError(f"give the inputs by name, in a dict: {names}")
            return [feed]
        try:
            if len(feed) == len(names):
                return [feed[name] for name in names]
        except KeyError:
            pass
        raise InputError(f"{self.graph!r} takes the inputs {names}, and was given {list(feed)}")

    def _wanted(self, names: Sequence[str]) -> list[int]:
        if isinstance(names, str):
            raise InputError(f"output_names is a list, such as [{names!r}]")
        return [_index_of(name, self._output_names, "output") for name in names]

    def _csr_values(self, csrs: Mapping[str, int]) -> list[tuple[int, int]]:
        for name in csrs:
            _index_of(name, list(self._csr_offsets), "control register")
        return [(self._csr_offsets[name], word(name, value)) for name, value in csrs.items()]
