"""What clients of calrt-serve rely on: its routes, their JSON, and its metrics."""

import json
import re
from contextlib import closing
from typing import Any

from local_server import Server, serving
from promises.fixtures import GREETER, TOOL_CALLER, make_fixtures
from promises.shapes import require_same_fields
from promises.trial import Trial, require, require_kept, require_same

TEXT, CHAT = "/v1/completions", "/v1/chat/completions"
HELLO = {"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 8}
STREAM = {"stream": True, "stream_options": {"include_usage": True}}
LOGPROBS = {"logprobs": True, "top_logprobs": 2}
TOOLS = {"tools": [{"type": "function", "function": {"name": "f", "parameters": {}}}]}
SAMPLING = {
    "temperature": 1.5,
    "top_p": 0.9,
    "top_k": 40,
    "min_p": 0.001,
    "presence_penalty": 0.1,
    "frequency_penalty": 0.1,
    "repetition_penalty": 1.1,
    "logit_bias": {"7": 2},
    "seed": 7,
    "stop": ["never"],
    "ignore_eos": True,
    "return_token_ids": True,
    "max_completion_tokens": 6,
    "chat_template_kwargs": {"enable_thinking": False},
    "model": "any",
    "user": "someone",
    "n": 1,
}
# For each device, requests by name: the route, and the body of a POST.
REQUESTS: dict[str, dict[str, tuple[str, Any]]] = {
    GREETER: {
        "health": ("/health", None),
        "the models": ("/v1/models", None),
        "one model": ("/v1/models/chat", None),
        "a completion": (TEXT, {"prompt": "Hello\n", "logprobs": 2}),
        "a completion of ids": (TEXT, {"prompt": [1, 2, 3], "return_token_ids": True}),
        "a streamed completion": (TEXT, {"prompt": "Hello\n", "logprobs": 2} | STREAM),
        "a chat": (CHAT, HELLO | LOGPROBS),
        "a streamed chat": (CHAT, HELLO | LOGPROBS | STREAM),
        "a chat with every sampling field": (CHAT, HELLO | SAMPLING),
        "a bad field": (CHAT, HELLO | {"temperature": -1}),
        "a prompt that is too long": (TEXT, {"prompt": [1] * 2000}),
        "an unknown route": ("/no-such-route", None),
    },
    TOOL_CALLER: {
        "a tool call": (CHAT, HELLO | TOOLS),
        "a streamed tool call": (CHAT, HELLO | TOOLS | STREAM),
    },
}


def request(server: Server, route: str, body: Any = None) -> tuple[int, Any]:
    """The status, and the reply: a document, a stream's list of events, or text."""
    with closing(server.connect()) as connection:
        connection.request("POST" if body else "GET", route, json.dumps(body) if body else None)
        response = connection.getresponse()
        text, kind = response.read().decode(), response.getheader("Content-Type", "")
    if "event-stream" in kind:
        events = re.findall(r"^data: (.*)", text, re.MULTILINE)
        return response.status, [x if x == "[DONE]" else json.loads(x) for x in events]
    return response.status, json.loads(text) if "json" in kind else text


def gist(reply: Any) -> dict[str, Any]:
    """What a reply says, however it is cut into events."""
    documents = [x for x in (reply if isinstance(reply, list) else [reply]) if isinstance(x, dict)]
    choices = [choice for each in documents for choice in each.get("choices", [])]
    messages = [choice.get("message") or choice.get("delta") or choice for choice in choices]
    return {
        "text": "".join(each.get("content") or each.get("text") or "" for each in messages),
        "calls": [call["function"] for each in messages for call in each.get("tool_calls", [])],
        "ids": [token for choice in choices for token in choice.get("token_ids", [])],
        "ends": [choice["finish_reason"] for choice in choices if choice["finish_reason"]],
        "errors": [each["error"]["code"] for each in documents if "error" in each],
    }


def metric_names(text: str) -> set[str]:
    """Each metric's type, and each series with its labels. Buckets may move."""
    types = re.findall(r"^# TYPE (.*)", text, re.MULTILINE)
    names = set(types)
    for name, labels in re.findall(r"^(\w+)(?:\{(.*)\})? ", text, re.MULTILINE):
        names.add(name)
        names |= {f"{name}{{{x}}}" for x in re.sub(r'\ble="[^"]*"', "le", labels).split(",") if x}
    return names


def check_server(trial: Trial) -> None:
    make_fixtures(trial)
    package = trial.work / "chat"
    for device, requests in REQUESTS.items():
        with (
            serving(trial.old.folder / "bin", package, "--device", device) as old,
            serving(trial.new.folder / "bin", package, "--device", device) as new,
        ):
            for name, (route, body) in requests.items():
                with trial.check(f"{route}: {name}"):
                    old_status, old_reply = request(old, route, body)
                    new_status, new_reply = request(new, route, body)
                    require_same((old_status, gist(old_reply)), (new_status, gist(new_reply)))
                    require_same_fields(old_reply, new_reply)
                    if device == TOOL_CALLER:
                        require(gist(old_reply)["calls"], f"the release gives {old_reply}")
            if device == GREETER:
                with trial.check("/metrics: every name, type and label"):
                    require_kept(*(metric_names(request(x, "/metrics")[1]) for x in (old, new)))
