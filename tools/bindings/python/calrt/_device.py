"""Devices, and the fake one with Python functions in it."""

import inspect
import logging
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol, TypeVar

from numpy.typing import ArrayLike

from calrt import _native
from calrt._errors import InputError

StrPath = str | os.PathLike[str]
_Self = TypeVar("_Self", bound="Device")


class _User(Protocol):
    def close(self) -> None: ...


class _Failures:
    """A link in the chain of a logits function's exceptions. The device holds the empty last link,
    so an exception lives only as long as the calls that began before it."""

    def __init__(self) -> None:
        self.filled: tuple[list[int], BaseException, _Failures] | None = None

    def and_later(self) -> Iterator[tuple[list[int], BaseException]]:
        link = self
        while link.filled:
            history, error, link = link.filled
            yield history, error


class Device(_native.Device):
    """An open device, which any sessions and threads may share. They take turns.

    `uri` is what the commands take as --device, such as "fake", "dort" or "replay:path=FILE".
    With `record`, every call and its result go to that file, which appears on close().
    """

    __module__ = "calrt"

    def __init__(self, uri: str, *, record: StrPath | None = None) -> None:
        played = _native.parse_uri(uri)[1].get("path")
        if played and record is not None and os.path.realpath(played) == os.path.realpath(record):
            raise InputError(f"the device reads {played}; record to another file")
        super().__init__(uri)
        self._set_up(uri, record)

    def _set_up(self, uri: str, record: StrPath | None) -> None:
        self.uri = uri
        self._is_closed = False
        # One that was opened for a session or a model closes with the last that holds it.
        self._is_implicit = False
        self._holders = 0
        # What is deployed here, and is closed with the device.
        self._users: weakref.WeakSet[_User] = weakref.WeakSet()
        self._next_failure = _Failures()
        self._thread_in_logits: int | None = None
        if record is not None:
            _native.record_device(self, record)

    def close(self) -> None:
        """Closes its sessions, finishes any recording, and lets other programs have the device."""
        self._is_closed = True
        for user in list(self._users):
            user.close()
        _native.close_device(self)

    def _let_go(self) -> None:
        """Undoes a device_for()."""
        self._holders -= 1
        if self._is_implicit and self._holders == 0:
            self.close()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<calrt.{type(self).__name__} {self.uri!r}{', closed' * self._is_closed}>"


_boards: weakref.WeakValueDictionary[str, Device] = weakref.WeakValueDictionary()
os.register_at_fork(after_in_child=_boards.clear)


def device_for(package: _native.Package, device: Device | str | None) -> Device:
    """What a `device` argument means. The caller holds an implicit one until _let_go().

    A board or a served device opens only once, so all who name it share it. Otherwise a notebook's
    cell that is run again would find it held by its own earlier session.
    """
    if not isinstance(device, Device | str | None):
        raise InputError(f"device is a calrt.Device or a URI, not {type(device).__name__}")
    if not isinstance(device, Device):
        uri = device or _native.default_uri(package)
        device = _boards.get(uri)
        if device is None or device._is_closed:
            device = Device(uri)
            device._is_implicit = True
            if device.is_hardware or _native.parse_uri(uri)[0] in ("socket", "usb"):
                _boards[uri] = device
    device._holders += 1
    return device


class FakeDevice(Device):
    """A strict device for tests, which refuses whatever would corrupt a board.

    Its outputs are a hash of its inputs, unless these say otherwise:

    graphs: a function for a graph, by the graph's name. It gets the inputs as arrays of their true
        types: by name if its parameters have those names, and otherwise in order. A parameter named
        like a control register gets its value. It returns the outputs by name, or in order as a
        tuple, or the only one.
    logits: a function from a language model's tokens so far to the logits that follow.
    script: pairs of tokens (after, reply), or their file. Once a history ends with the one, the
        other follows.
    follow: after each of these tokens, the best is the next.
    fault: such as "error@2", "hang@1", "nan@3+" or "unplug@1/error@4". Jobs count from 1.

    An exception in a function comes back to the caller as itself. Other options are those of the
    URI in docs/testing.md, such as job_ms=5, link_mbps=400 or keeps_kv=False.
    """

    __module__ = "calrt"

    def __init__(
        self,
        *,
        graphs: Mapping[str, Callable[..., Any]] | None = None,
        logits: Callable[[list[int]], ArrayLike] | None = None,
        script: Iterable[tuple[Sequence[int], Sequence[int]]] | StrPath = (),
        follow: Sequence[int] | str = (),
        fault: str | None = None,
        record: StrPath | None = None,
        **options: float | bool | str,
    ) -> None:
        self._graphs = {name: _Graph(name, function) for name, function in (graphs or {}).items()}
        self._logits = logits
        chain = follow if isinstance(follow, str) else "/".join(map(str, follow))
        given = {**options, "fault": fault, "follow": chain or None}
        if isinstance(script, str | os.PathLike):
            given["script"], script = os.fspath(script), ()
        texts = {name: str(value) for name, value in given.items() if value is not None}
        _native.Device.__init__(
            self, weakref.ref(self), texts, list(script), list(self._graphs), logits is not None
        )
        listed = ",".join(f"{name}={text}" for name, text in texts.items())
        self._set_up(f"fake:{listed}" if listed else "fake", record)

    @property
    def job_count(self) -> int:
        """The jobs accepted so far, which is the count that faults go by."""
        return _native.fake_job_count(self)

    @property
    def busy_seconds(self) -> float:
        """The modelled time spent running jobs so far."""
        return _native.fake_busy_seconds(self)

    def _warn_if_idle(self, graphs: Sequence[str]) -> None:
        if self._graphs and self._graphs.keys().isdisjoint(graphs):
            message = "the fake has functions for %s and the package has %s, so outputs are hashes"
            logging.getLogger("calrt").warning(message, list(self._graphs), list(graphs))

    def _run_logits(self, history: list[int]) -> ArrayLike:
        assert self._logits is not None
        self._thread_in_logits = threading.get_ident()
        try:
            return self._logits(history)
        finally:
            self._thread_in_logits = None

    def _keep_failure(self, history: list[int], error: BaseException) -> None:
        link, self._next_failure = self._next_failure, _Failures()
        link.filled = (history, error, self._next_failure)

    def _run_graph(
        self, name: str, inputs: dict[str, Any], csrs: dict[str, int], outputs: dict[str, str]
    ) -> dict[str, Any]:
        return self._graphs[name].run(inputs, csrs, outputs)


class _Graph:
    """Calls a user's function as its signature asks."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise InputError(f"graphs[{name!r}] must be a function, not {type(function).__name__}")
        self._name = name
        self._function = function
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except ValueError:  # A built-in function need not have one.
            parameters = []
        named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
        self._keywords = {each.name for each in parameters if each.kind in named}
        self._takes_only_keywords = [each.kind for each in parameters] == [
            inspect.Parameter.VAR_KEYWORD
        ]

    def run(
        self, inputs: dict[str, Any], csrs: dict[str, int], outputs: dict[str, str]
    ) -> dict[str, Any]:
        """`outputs` has the output that each result lies in: itself, unless it is a part."""
        wanted = {name: value for name, value in csrs.items() if name in self._keywords}
        if self._takes_only_keywords:
            results = self._function(**inputs, **csrs)
        elif inputs.keys() <= self._keywords:
            results = self._function(**inputs, **wanted)
        else:
            results = self._function(*inputs.values(), **wanted)

        wholes = list(dict.fromkeys(outputs.values()))
        if not isinstance(results, Mapping):
            in_order = results if isinstance(results, tuple) else (results,)
            results = (
                dict(zip(wholes, in_order, strict=True)) if len(in_order) == len(wholes) else {}
            )
        if {outputs.get(name) for name in results} != set(wholes):
            raise InputError(
                f"the function for {self._name!r} must return the outputs {wholes},"
                f" and returned {list(results) or 'another number of them'}"
            )
        return dict(results)
