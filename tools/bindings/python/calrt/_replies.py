"""What a language model answers, shaped like the objects of the `openai` client."""

from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Literal


@dataclass(frozen=True)
class Function:
    """A tool's name, and the arguments for it as JSON text."""

    __module__ = "calrt"
    name: str
    arguments: str


@dataclass(frozen=True)
class ToolCall:
    """A call that the model asks for. Answer it with a "tool" message that has its `id`."""

    __module__ = "calrt"
    id: str
    function: Function
    type: Literal["function"] = field(default="function", repr=False)


@dataclass(frozen=True)
class Logprob:
    """A token with its natural log-probability, before any bias, penalty or temperature.

    `token` is its text, with escapes where its `bytes` are part of a character.
    """

    __module__ = "calrt"
    id: int
    token: str
    bytes: bytes = field(repr=False)
    logprob: float
    top_logprobs: list["Logprob"] = field(default_factory=list, repr=False)


@dataclass(frozen=True)
class Usage:
    """What a reply took. Cached tokens are among the prompt's, and reasoning among the others."""

    __module__ = "calrt"
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int
    reasoning_tokens: int
    first_token_seconds: float = field(repr=False, compare=False)
    decode_seconds: float = field(repr=False, compare=False)

    @property
    def total_tokens(self) -> int:
        """The prompt's and the completion's."""
        return self.prompt_tokens + self.completion_tokens


@dataclass(frozen=True, repr=False)
class Piece:
    """A streamed part of a reply. Each field of the pieces joins to the same field of the reply.

    `content` is the answer and `reasoning` the thought before it. `text` is all that the model
    wrote, with its tags and calls. Any may be empty, and `logprobs` is unless it was asked for.
    """

    __module__ = "calrt"
    content: str
    reasoning: str
    tool_calls: list[ToolCall]
    text: str
    tokens: list[int]
    logprobs: list[Logprob]

    _SHOWN: ClassVar[tuple[str, ...]] = ("content", "reasoning", "tool_calls", "tokens")

    def __str__(self) -> str:
        return self.content

    def __repr__(self) -> str:
        values = {name: getattr(self, name) for name in self._SHOWN}
        if self.text:
            del values["tokens"]
        shown = (
            f"{name}={value!r}" for name, value in values.items() if value or name == "content"
        )
        return f"{type(self).__name__}({', '.join(shown)})"


@dataclass(frozen=True, repr=False)
class Reply(Piece):
    """A whole answer, with the fields of a Piece. Append it to the messages to go on with a chat.

    `dropped_messages` counts those that `truncate_history` left out of the prompt.
    """

    __module__ = "calrt"
    finish_reason: Literal["stop", "length", "tool_calls", "cancelled"]
    usage: Usage
    dropped_messages: int

    _SHOWN: ClassVar[tuple[str, ...]] = (
        "content",
        "reasoning",
        "tool_calls",
        "tokens",
        "finish_reason",
        "usage",
    )

    @property
    def message(self) -> dict[str, Any]:
        """The assistant's message as a plain dict, to store or to send to a server."""
        message: dict[str, Any] = {"role": "assistant", "content": self.content}
        if self.reasoning:
            message["reasoning_content"] = self.reasoning
        if self.tool_calls:
            message["tool_calls"] = [asdict(call) for call in self.tool_calls]
        return message


def _typed(fields: dict[str, Any]) -> dict[str, Any]:
    calls, logprobs = fields["tool_calls"], fields["logprobs"]
    return fields | {
        "tool_calls": [ToolCall(id, Function(name, arguments)) for id, name, arguments in calls],
        "logprobs": [
            Logprob(id, token, spelling, logprob, [Logprob(*other) for other in top])
            for (id, token, spelling, logprob), top in logprobs
        ],
    }


def piece_of(fields: dict[str, Any]) -> Piece:
    return Piece(**_typed(fields))


def reply_of(fields: dict[str, Any]) -> Reply:
    usage = Usage(**fields.pop("usage"))
    return Reply(**_typed(fields), usage=usage)
