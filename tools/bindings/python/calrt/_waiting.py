"""Waiting for requests in an event loop, with one descriptor for the loop and no thread."""

import asyncio
import itertools
import weakref

from calrt import _native


class _Waiters:
    """The tasks of one loop that wait. The loop holds this while there are any."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._bell = _native.Doorbell()
        self._numbers = itertools.count()
        self._futures: dict[int, asyncio.Future[None]] = {}

    async def wait(self, request: _native.Request, whole: bool) -> None:
        if not self._futures:
            self._loop.add_reader(self._bell.fileno(), self._wake)
        number = next(self._numbers)
        self._futures[number] = self._loop.create_future()
        try:
            request.ring_when_ready(whole, self._bell, number)
            await self._futures[number]
        finally:
            del self._futures[number]
            if not self._futures:
                self._loop.remove_reader(self._bell.fileno())

    def _wake(self) -> None:
        for number in self._bell.answer():
            if (future := self._futures.get(number)) and not future.done():
                future.set_result(None)


_waiters: weakref.WeakValueDictionary[object, _Waiters] = weakref.WeakValueDictionary()


async def until_ready(request: _native.Request, whole: bool) -> None:
    """Returns when the result, or else the next piece, can be had at once."""
    # Even a stream that is never behind lets the other tasks run.
    await asyncio.sleep(0)
    loop = asyncio.get_running_loop()
    while not request.is_ready(whole):
        waiters = _waiters.get(loop) or _waiters.setdefault(loop, _Waiters(loop))
        await waiters.wait(request, whole)
