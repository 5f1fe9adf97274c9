"""Language models."""

from __future__ import annotations

import asyncio
import atexit
import contextlib
import json
import os
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, cast, overload

import numpy as np
from numpy.typing import NDArray

from calrt import _native
from calrt._checks import timeout_in_ms, word
from calrt._device import Device, StrPath, device_for
from calrt._errors import Error, InputError
from calrt._options import ChatOptions, GenerateOptions, Messages, chat_json, generate_json
from calrt._package import load
from calrt._replies import Reply
from calrt._stream import Stream

if TYPE_CHECKING:
    from typing_extensions import Unpack

Tokens = Sequence[int] | NDArray[np.integer[Any]]

# A request with one of these may have a grammar to compile, which takes up to seconds.
_COMPILED_OPTIONS = ("tools", "json_schema", "regex", "grammar", "response_format", "extra_body")
# Up to this many characters are rendered and tokenized in about a millisecond.
_SHORT_REQUEST = 8192

# Each open model, with those of its devices that it has to let go of.
_open: dict[_native.Model, list[Device]] = {}
_is_exiting = False


@atexit.register
def _close_all() -> None:
    """A device's thread must have ended before the C++ libraries are taken down."""
    global _is_exiting
    _is_exiting = True
    for model in list(_open):
        _close(model)


def _end_daemon_at_exit() -> None:
    """Quietly, since a daemon thread that prints a traceback during the exit can abort it."""
    if _is_exiting and threading.current_thread().daemon:
        raise SystemExit


def _close(model: _native.Model) -> None:
    devices = _open.pop(model, [])
    model.close()
    for device in devices:
        device._let_go()


class Call:
    """One use of an LLM, which it keeps alive. It gives a failure its true cause."""

    def __init__(self, llm: LLM) -> None:
        self._llm = llm
        self._failures = [device._next_failure for device in llm.devices]

    def check_thread(self) -> None:
        if any(device._thread_in_logits == threading.get_ident() for device in self._llm.devices):
            raise InputError("a logits function cannot wait for an LLM on its own device")

    def cut_short(self) -> Error:
        return InputError("the LLM was closed before the reply was complete")

    @contextlib.contextmanager
    def explained(self, history: Callable[[], list[int]] = list) -> Iterator[None]:
        """Raises what a FakeDevice's function raised meanwhile on the start of `history()`."""
        try:
            yield
        except Error:
            _end_daemon_at_exit()
            if (cause := self._cause(history)) is None:
                raise
        else:
            cause = self._cause(history)
        if cause is not None:
            raise cause

    def _cause(self, history: Callable[[], list[int]]) -> BaseException | None:
        failures = [failure for first in self._failures for failure in first.and_later()]
        tokens = history() if failures else []
        return next((error for seen, error in failures if seen == tokens[: len(seen)]), None)


class LLM:
    """A language model on a device. Threads and tasks that share one are batched.

        llm = calrt.LLM("build/smol")
        print(llm.chat([{"role": "user", "content": "Hello"}], max_tokens=64).content)

    package: its folder, which also has the tokenizer and chat template.
    device: a URI or a Device, or a list of them to spread requests over. The default is
        $CALRT_DEVICE, or "reference" for a package that calrt-pack made, or an attached device.
    tokenizer: a folder to take the tokenizer, the template and the sampling defaults from instead.
    vocabulary_size, logits_type: for a package that does not state them.
    speculate: the most tokens to draft from the context for one job.
    warm_ahead: whether an idle device prefills how a chat's next prompt will begin.
    max_queued: how many requests may wait their turn. One more is an Error, "queue_full".
    weight_files, timeout, retries: as for a Session.
    """

    __module__ = "calrt"

    def __init__(
        self,
        package: StrPath,
        device: Device | str | Sequence[Device | str] | None = None,
        *,
        tokenizer: StrPath | None = None,
        vocabulary_size: int | None = None,
        logits_type: str | None = None,
        weight_files: Mapping[str, StrPath] | None = None,
        speculate: int = 0,
        warm_ahead: bool = True,
        max_queued: int | None = None,
        timeout: float | None = None,
        retries: int = 3,
    ) -> None:
        _end_daemon_at_exit()
        self.package = os.fspath(package)
        loaded = load(package, None, weight_files)
        given = device if isinstance(device, list | tuple) and device else [device or None]
        devices: list[Device] = []
        try:
            for each in given:
                devices.append(device_for(loaded, cast(Any, each)))
            self._model = _native.Model(
                loaded,
                devices,
                tokenizer,
                None if vocabulary_size is None else word("vocabulary_size", vocabulary_size),
                logits_type,
                word("speculate", speculate),
                warm_ahead,
                None if max_queued is None else word("max_queued", max_queued),
                timeout_in_ms(timeout),
                word("retries", retries),
            )
        except BaseException:
            # A notebook keeps the traceback, which would keep other programs off the board.
            for opened in devices:
                opened._let_go()
            raise
        self.devices = tuple(devices)
        _open[self._model] = [opened for opened in devices if opened._is_implicit]
        weakref.finalize(self, _close, self._model).atexit = False
        if _is_exiting and threading.current_thread().daemon:
            self.close()
        for opened in self.devices:
            opened._users.add(self)
        with Call(self).explained():
            self._context_length = self._model.context_length
            self._vocabulary_size = self._model.vocabulary_size

    @property
    def context_length(self) -> int:
        """The most tokens that a prompt and its reply may have together."""
        return self._context_length

    @property
    def vocabulary_size(self) -> int:
        """The number of logits."""
        return self._vocabulary_size

    @overload
    def chat(
        self, messages: Messages, *, stream: Literal[False] = False, **options: Unpack[ChatOptions]
    ) -> Reply: ...
    @overload
    def chat(
        self, messages: Messages, *, stream: Literal[True], **options: Unpack[ChatOptions]
    ) -> Stream: ...
    @overload
    def chat(
        self, messages: Messages, *, stream: bool, **options: Unpack[ChatOptions]
    ) -> Reply | Stream: ...
    def chat(
        self, messages: Messages, *, stream: bool = False, **options: Unpack[ChatOptions]
    ) -> Reply | Stream:
        """The assistant's next turn: a Reply, or with `stream` a Stream of its pieces.

        `messages` are OpenAI's dicts, earlier replies, or the `openai` client's message objects. A
        string is one message of the user's. An option that is left out or None is the model's own.

        Length: max_tokens, stop, stop_token_ids, ignore_eos, truncate_history.
        Sampling: temperature, top_p, top_k, min_p, seed, presence_penalty, frequency_penalty,
            repetition_penalty, logit_bias, logprobs, top_logprobs.
        Tools: tools, tool_choice, parallel_tool_calls.
        Reasoning: reasoning_effort ("none" turns it off), thinking_budget, reasoning_format.
        Constraints, one of: json_schema (a dict or a pydantic class, optionally `strict`), regex,
            grammar, response_format.
        Template: chat_template_kwargs, add_generation_prompt, continue_final_message.
        """
        started = self._start(self._model.chat, chat_json(messages, options))
        return started if stream else started.result()

    @overload
    async def achat(
        self, messages: Messages, *, stream: Literal[False] = False, **options: Unpack[ChatOptions]
    ) -> Reply: ...
    @overload
    async def achat(
        self, messages: Messages, *, stream: Literal[True], **options: Unpack[ChatOptions]
    ) -> Stream: ...
    @overload
    async def achat(
        self, messages: Messages, *, stream: bool, **options: Unpack[ChatOptions]
    ) -> Reply | Stream: ...
    async def achat(
        self, messages: Messages, *, stream: bool = False, **options: Unpack[ChatOptions]
    ) -> Reply | Stream:
        """chat(), for asyncio. Cancelling the task cancels the request."""
        started = await self._astart(options, self._model.chat, chat_json(messages, options))
        return started if stream else await started.aresult()

    @overload
    def generate(
        self,
        prompt: str | Tokens,
        *,
        stream: Literal[False] = False,
        **options: Unpack[GenerateOptions],
    ) -> Reply: ...
    @overload
    def generate(
        self, prompt: str | Tokens, *, stream: Literal[True], **options: Unpack[GenerateOptions]
    ) -> Stream: ...
    @overload
    def generate(
        self, prompt: str | Tokens, *, stream: bool, **options: Unpack[GenerateOptions]
    ) -> Reply | Stream: ...
    def generate(
        self, prompt: str | Tokens, *, stream: bool = False, **options: Unpack[GenerateOptions]
    ) -> Reply | Stream:
        """What follows a text or some token ids, with no chat template.

        It takes chat()'s options for length, sampling and constraints.
        """
        started = self._start(self._model.generate, prompt, generate_json(options))
        return started if stream else started.result()

    @overload
    async def agenerate(
        self,
        prompt: str | Tokens,
        *,
        stream: Literal[False] = False,
        **options: Unpack[GenerateOptions],
    ) -> Reply: ...
    @overload
    async def agenerate(
        self, prompt: str | Tokens, *, stream: Literal[True], **options: Unpack[GenerateOptions]
    ) -> Stream: ...
    @overload
    async def agenerate(
        self, prompt: str | Tokens, *, stream: bool, **options: Unpack[GenerateOptions]
    ) -> Reply | Stream: ...
    async def agenerate(
        self, prompt: str | Tokens, *, stream: bool = False, **options: Unpack[GenerateOptions]
    ) -> Reply | Stream:
        """generate(), for asyncio. Cancelling the task cancels the request."""
        started = await self._astart(options, self._model.generate, prompt, generate_json(options))
        return started if stream else await started.aresult()

    def tokenize(self, text: str, *, add_special_tokens: bool = True) -> list[int]:
        """The ids that generate() runs for `text`, or only the text's own, with no BOS."""
        with Call(self).explained():
            return self._model.tokenize(text, add_special_tokens)

    def tokenize_chat(self, messages: Messages, **options: Unpack[ChatOptions]) -> list[int]:
        """The ids that chat() runs for the same arguments. detokenize() shows them as a prompt."""
        with Call(self).explained():
            return self._model.tokenize_chat(chat_json(messages, options))

    def detokenize(self, tokens: Tokens, *, skip_special_tokens: bool = False) -> str:
        """The text of some ids. Part of a character becomes U+FFFD."""
        with Call(self).explained():
            return self._model.detokenize(tokens, skip_special_tokens)

    def logits(self, tokens: str | Tokens, *, all_positions: bool = False) -> NDArray[np.float32]:
        """The raw logits that follow some ids or a text, with the shape (vocabulary_size,).

        With `all_positions`, row i has those that follow token i.
        """
        ids = self.tokenize(tokens) if isinstance(tokens, str) else tokens
        call = Call(self)
        with call.explained(lambda: [int(token) for token in ids]):
            call.check_thread()
            return cast(NDArray[np.float32], self._model.logits(ids, all_positions))

    def status(self) -> dict[str, Any]:
        """How many requests are `queued`, `running`, `completed`, `cancelled` and `failed`, the
        totals of tokens, and the state of the `devices`."""
        with Call(self).explained():
            return cast(dict[str, Any], json.loads(self._model.status()))

    def close(self) -> None:
        """Ends its requests with an InputError, and lets go of devices that were opened for it."""
        _close(self._model)

    def __enter__(self) -> LLM:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        devices = ", ".join(repr(device.uri) for device in self.devices)
        return (
            f"<calrt.LLM {self.package!r} on {devices}, context {self.context_length},"
            f" vocabulary {self.vocabulary_size}{'' if self._model in _open else ', closed'}>"
        )

    def _start(self, submit: Callable[..., _native.Request], *arguments: Any) -> Stream:
        call = Call(self)
        with call.explained():
            return Stream(call, submit(*arguments))

    async def _astart(
        self, options: Mapping[str, Any], submit: Callable[..., _native.Request], *arguments: Any
    ) -> Stream:
        """Only preparing a request may borrow a thread, and only where it would stall the loop."""
        size = sum(len(each) for each in arguments if isinstance(each, str))
        if size <= _SHORT_REQUEST and not any(options.get(name) for name in _COMPILED_OPTIONS):
            return self._start(submit, *arguments)
        return await asyncio.to_thread(self._start, submit, *arguments)
