"""A reply as it comes."""

import asyncio
import contextlib
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING

from calrt import _native
from calrt._errors import Error
from calrt._replies import Piece, Reply, piece_of, reply_of
from calrt._waiting import until_ready

if TYPE_CHECKING:
    from calrt._llm import Call


class Stream:
    """The pieces of a reply, for `for` or `async for`. What is not read yet is kept.

    The request is cancelled by close() or aclose(), the end of a `with` or an `async with`,
    dropping the stream, Ctrl-C while it waits, or cancelling the task that reads it.
    """

    __module__ = "calrt"

    def __init__(self, call: "Call", request: _native.Request) -> None:
        self._call = call
        self._request = request
        self._tokens_read: list[int] = []
        self._is_closed = False

    def __iter__(self) -> "Stream":
        return self

    def __next__(self) -> Piece:
        if piece := self._next():
            return piece
        raise StopIteration

    def __aiter__(self) -> "Stream":
        # A cancelled task may keep its frames, and with them this stream, for long.
        with contextlib.suppress(RuntimeError):
            if task := asyncio.current_task():
                task.add_done_callback(_CloseIfCancelled(self))
        return self

    async def __anext__(self) -> Piece:
        with self._closing_on_failure():
            await until_ready(self._request, False)
        if piece := self._next():
            return piece
        if task := asyncio.current_task():
            task.remove_done_callback(_CloseIfCancelled(self))
        raise StopAsyncIteration

    def result(self) -> Reply:
        """Waits for the end, and gives the whole reply, however much of it has been read."""
        with self._closing_on_failure(), self._call.explained(self._history):
            self._call.check_thread()
            reply = reply_of(self._request.result())
            if reply.finish_reason == "cancelled" and not self._is_closed:
                raise self._call.cut_short()
        return reply

    async def aresult(self) -> Reply:
        """result(), for asyncio."""
        with self._closing_on_failure():
            await until_ready(self._request, True)
        return self.result()

    def close(self) -> None:
        """Cancels the request. Iteration ends, and result() has the part so far."""
        self._is_closed = True
        self._request.cancel()

    async def aclose(self) -> None:
        """close(), for contextlib.aclosing and all that expects an asynchronous generator."""
        self.close()

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> "Stream":
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        state = "closed" if self._is_closed else "ended" if self._request.is_ready(True) else "open"
        return f"<calrt.Stream, {state}, {len(self._tokens_read)} tokens read>"

    def _next(self) -> Piece | None:
        if self._is_closed:
            return None
        with self._closing_on_failure():
            self._call.check_thread()
            fields = self._request.next()
        if fields is None:
            self.result()  # It raises if the request failed.
            return None
        self._tokens_read += fields["tokens"]
        return piece_of(fields)

    def _history(self) -> list[int]:
        while self._request.is_ready(False) and (fields := self._request.next()):
            self._tokens_read += fields["tokens"]
        return self._request.prompt + self._tokens_read

    @contextlib.contextmanager
    def _closing_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException as failure:
            # A traceback keeps this stream alive, so dropping it would come too late.
            if not isinstance(failure, Error):
                self.close()
            raise


class _CloseIfCancelled(weakref.ref[Stream]):
    """A task's callback. Those for one stream are equal."""

    def __call__(self, task: asyncio.Task[object]) -> None:  # type: ignore[override]
        if task.cancelled() and (stream := super().__call__()):
            stream.close()
