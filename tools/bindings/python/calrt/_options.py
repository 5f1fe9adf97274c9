"""A request's options, and how they become the JSON that the C++ library reads and checks."""

import difflib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, Literal, TypedDict

from calrt._errors import InputError
from calrt._replies import Reply, ToolCall

# Each is a dict, a Reply, or a pydantic model such as a message of the `openai` client.
Messages = str | Iterable[Any]


class GenerateOptions(TypedDict, total=False):
    max_tokens: int | None
    max_completion_tokens: int | None
    temperature: float | None
    top_p: float | None
    top_k: int | None
    min_p: float | None
    seed: int | None
    presence_penalty: float | None
    frequency_penalty: float | None
    repetition_penalty: float | None
    logit_bias: Mapping[Any, float] | None
    logprobs: bool | None
    top_logprobs: int | None
    stop: str | Sequence[str] | None
    stop_token_ids: Sequence[int] | None
    ignore_eos: bool | None
    json_schema: Mapping[str, Any] | str | type | None
    strict: bool | None
    regex: str | None
    grammar: str | None
    response_format: Mapping[str, Any] | type | None
    # Calls that were written for the `openai` client often have these two.
    model: str | None
    extra_body: Mapping[str, Any] | None


class ChatOptions(GenerateOptions, total=False):
    tools: Iterable[Any] | None
    tool_choice: Literal["auto", "none", "required"] | Mapping[str, Any] | None
    parallel_tool_calls: bool | None
    reasoning_effort: str | None
    reasoning_format: Literal["separate", "inline"] | None
    thinking_budget: int | None
    chat_template_kwargs: Mapping[str, Any] | None
    add_generation_prompt: bool | None
    continue_final_message: bool | None
    truncate_history: bool | None


def _plain(value: Any) -> Any:
    """What `json` cannot write by itself, as something that it can."""
    if isinstance(value, Reply):
        return value.message
    if isinstance(value, ToolCall):
        return asdict(value)
    if isinstance(value, type):
        if hasattr(value, "model_json_schema"):
            return value.model_json_schema()
    elif hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True)
    elif hasattr(value, "tolist"):
        return value.tolist()
    elif isinstance(value, Mapping):
        return dict(value)
    elif isinstance(value, Iterable) and not isinstance(value, bytes | bytearray):
        return list(value)
    raise TypeError(f"{value!r:.80} is no dict, list, string, number or pydantic model")


def _refuse_unknown(call: str, names: Iterable[str], known: Iterable[str]) -> None:
    for name in set(names).difference(known):
        like = difflib.get_close_matches(name, known, n=1, cutoff=0.75)
        hint = f"did you mean {like[0]!r}?" if like else f"it takes {', '.join(known)}"
        raise TypeError(f"{call}() has no option {name!r}; {hint}")


def _as_json(options: Mapping[str, Any]) -> str:
    fields = dict(options)
    fields.update(fields.pop("extra_body", None) or {})
    if isinstance(answer := fields.get("response_format"), type):
        fields["response_format"] = {"type": "json_schema", "json_schema": {"schema": answer}}
    if isinstance(biases := fields.get("logit_bias"), Mapping):
        fields["logit_bias"] = {str(token): bias for token, bias in biases.items()}
    members = []
    for name, value in fields.items():
        try:
            text = json.dumps(value, default=_plain, allow_nan=False, ensure_ascii=False)
            text.encode()  # It refuses a lone surrogate, as from a file's name that is not UTF-8.
        except (TypeError, ValueError) as error:
            raise InputError(f"request: {name}: {error}") from error
        members.append(f"{json.dumps(name)}:{text}")
    return f"{{{','.join(members)}}}"


def generate_json(options: Mapping[str, Any]) -> str:
    _refuse_unknown("generate", options, GenerateOptions.__annotations__)
    return _as_json(options)


def chat_json(messages: Messages, options: Mapping[str, Any]) -> str:
    _refuse_unknown("chat", options, ChatOptions.__annotations__)
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    return _as_json({"messages": messages, **options})
