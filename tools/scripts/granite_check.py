"""Serves Granite: a tool call, a JSON schema, and its ids against those of transformers."""

import argparse
import json
import subprocess
import tempfile
from contextlib import closing
from itertools import takewhile
from pathlib import Path
from typing import Any

from local_server import Server, add_programs_option, serving

NEW_TOKENS = 32
# Of one request, which may prefill several hundred tokens on a busy machine.
SECONDS = 600
LEDGER = " ".join(f"On day {day} the keeper counted {day * 7 % 23} ships." for day in range(1, 15))
# The last is longer than two prefill chunks.
QUESTIONS = [
    "What is the capital of France?",
    "Explain in simple terms why the sky is blue.",
    "Write a Python function that tells whether a number is prime.",
    "Translate into German: The weather is nice today, so we will walk to the market.",
    "A train travels 180 km in 2.5 hours. What is its average speed?",
    "请用一句话介绍长城。🙂",
    "Nenne drei Flüsse in Österreich.",
    "Write a haiku about granite.",
    "Correct this SQL:\n\tSELEC name FORM users WHERE id = 1042;",
    f"{LEDGER}\n\nOn which day did the keeper count the most ships?",
]
WEATHER_TOOL = {
    "name": "get_weather",
    "description": "Get the current weather in a city.",
    "parameters": {
        "type": "object",
        "properties": {"city": {"type": "string", "description": "The name of the city"}},
        "required": ["city"],
    },
}
COUNTRY_SCHEMA = {
    "type": "object",
    "properties": {"capital": {"type": "string"}, "in_europe": {"type": "boolean"}},
    "required": ["capital", "in_europe"],
    "additionalProperties": False,
}

Ids = tuple[list[int], list[int]]  # A prompt's, and those that greedy decoding adds.


def chat(question: str) -> list[dict[str, str]]:
    # Without a system message the template writes today's date.
    return [
        {"role": "system", "content": "You are a helpful assistant."},
        {"role": "user", "content": question},
    ]


def reference_ids(model: Path, served: list[Ids]) -> list[Ids]:
    """The best id after each start of a served answer, all from one pass. They are that answer
    only if greedy decoding gives it."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(model)
    network: Any = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    all_ids = []
    for question, (_, answer) in zip(QUESTIONS, served, strict=True):
        inputs: Any = tokenizer.apply_chat_template(chat(question), add_generation_prompt=True)
        prompt = inputs["input_ids"]
        with torch.no_grad():
            logits = network(torch.tensor([prompt + answer]), logits_to_keep=len(answer) + 1).logits
        best = logits[0, :NEW_TOKENS].argmax(-1).tolist()
        all_ids.append((prompt, list(takewhile(lambda id_: id_ != tokenizer.eos_token_id, best))))
    return all_ids


def post(server: Server, route: str, request: dict[str, Any]) -> Any:
    with closing(server.connect()) as connection:
        connection.timeout = SECONDS
        connection.request("POST", route, json.dumps(request), {"Content-Type": "application/json"})
        response = connection.getresponse()
        body = response.read().decode()
    if response.status != 200:
        raise SystemExit(f"{route} answered {response.status}: {body}")
    return json.loads(body)


def complete(server: Server, messages: list[Any], **options: Any) -> Any:
    request = {"messages": messages, "temperature": 0, "max_tokens": 100} | options
    return post(server, "/v1/chat/completions", request)["choices"][0]


def report(what: str, actual: Any, expected: Any) -> bool:
    print(f"{what}: " + ("ok" if actual == expected else f"FAILED: {actual}, not {expected}"))
    return bool(actual == expected)


def served_ids(server: Server, question: str) -> Ids:
    prompt = post(server, "/tokenize", {"messages": chat(question)})["tokens"]
    choice = complete(server, chat(question), max_tokens=NEW_TOKENS, return_token_ids=True)
    return prompt, choice["token_ids"]


def check_tool_call(server: Server) -> bool:
    tools = [{"type": "function", "function": WEATHER_TOOL}]
    # The template's own system message says how to call a tool.
    messages = [{"role": "user", "content": "What is the weather in Boston right now?"}]
    choice = complete(server, messages, tools=tools)
    calls = [call["function"] for call in choice["message"].get("tool_calls") or []]
    actual = [(call["name"], json.loads(call["arguments"])) for call in calls]
    expected = [("get_weather", {"city": "Boston"})]
    if not report("a tool call", (choice["finish_reason"], actual), ("tool_calls", expected)):
        return False
    result = {
        "role": "tool",
        "tool_call_id": choice["message"]["tool_calls"][0]["id"],
        "content": '{"city": "Boston", "temperature_celsius": 17, "sky": "cloudy"}',
    }
    answer = complete(server, [*messages, choice["message"], result], tools=tools)["message"]
    return report(f"the tool's result in {answer}", "17" in (answer["content"] or ""), True)


def check_schema(server: Server) -> bool:
    schema = {"name": "country", "strict": True, "schema": COUNTRY_SCHEMA}
    choice = complete(
        server,
        chat("What is the capital of France, and is it in Europe?"),
        response_format={"type": "json_schema", "json_schema": schema},
    )
    actual = json.loads(choice["message"]["content"])
    return report("a JSON schema", actual, {"capital": "Paris", "in_europe": True})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="Granite's Hugging Face folder")
    add_programs_option(parser)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        package = Path(scratch) / "granite"
        pack = [options.programs / "calrt-pack", options.model, package]
        subprocess.run(pack, check=True, stdout=subprocess.DEVNULL)
        with serving(options.programs, package, "--timeout", str(SECONDS)) as server:
            verdicts = [check_tool_call(server), check_schema(server)]
            served = [served_ids(server, question) for question in QUESTIONS]
    for ours, theirs in zip(served, reference_ids(options.model, served), strict=True):
        what = f"a prompt of {len(ours[0])} ids and the {len(ours[1])} after it"
        verdicts.append(report(what, ours, theirs))
    raise SystemExit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
