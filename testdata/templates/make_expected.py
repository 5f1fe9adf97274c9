"""Writes FOLDER/expected.json: what Python's Jinja2 makes of each *.jinja file in FOLDER.

    python3 testdata/templates/make_expected.py [FOLDER]

Each template renders each conversation of conversations.json under the settings of transformers,
and null stands for an error. So does each line of FOLDER/snippets.txt, with the first conversation.
"""

import contextlib
import copy
import datetime
import json
import sys
from pathlib import Path
from typing import Any, NoReturn

import jinja2
import jinja2.ext
import jinja2.sandbox

HERE = Path(__file__).parent


class Generation(jinja2.ext.Extension):
    """The generation tag, whose body transformers renders as that of a call block."""

    tags = {"generation"}

    def parse(self, parser: Any) -> Any:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return jinja2.nodes.CallBlock(self.call_method("body_text"), [], [], body, lineno=line)

    def body_text(self, caller: Any) -> Any:
        return caller()


def tojson(
    value: Any,
    ensure_ascii: bool = False,
    indent: Any = None,
    separators: Any = None,
    sort_keys: bool = False,
) -> str:
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


def raise_exception(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def make_environment() -> Any:
    environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[Generation, jinja2.ext.loopcontrols]
    )
    environment.filters["tojson"] = tojson
    environment.globals["raise_exception"] = raise_exception
    environment.globals["strftime_now"] = lambda pattern: datetime.datetime.now().strftime(pattern)
    return environment


def as_template_call(call: dict[str, str]) -> dict[str, Any]:
    arguments: Any = call["arguments"]
    with contextlib.suppress(ValueError):
        arguments = json.loads(arguments)
    function = {"name": call["name"], "arguments": arguments}
    return {"id": call["id"], "type": "function", "function": function}


def variables_of(conversation: dict[str, Any]) -> dict[str, Any]:
    for message in conversation["messages"]:
        if "tool_calls" in message:
            message["tool_calls"] = [as_template_call(call) for call in message["tool_calls"]]
    return {
        "bos_token": "<BOS>",
        "eos_token": "<EOS>",
        "messages": conversation["messages"],
        "tools": conversation.get("tools"),
        "documents": None,
        "add_generation_prompt": conversation.get("add_generation_prompt", True),
        **conversation.get("variables", {}),
    }


def render(source: str, variable_sets: list[dict[str, Any]]) -> list[str | None]:
    results: list[str | None] = [None] * len(variable_sets)
    with contextlib.suppress(jinja2.TemplateSyntaxError, SyntaxError):
        template = make_environment().from_string(source)
        for index, variables in enumerate(variable_sets):
            with contextlib.suppress(Exception):
                results[index] = template.render(copy.deepcopy(variables))
    return results


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else HERE
    conversations = json.loads((HERE / "conversations.json").read_text("utf-8"))
    variable_sets = [variables_of(conversation) for conversation in conversations]
    rows = [
        {"file": path.name, "expected": render(path.read_text("utf-8"), variable_sets)}
        for path in sorted(folder.glob("*.jinja"))
    ]
    if (snippets := folder / "snippets.txt").exists():
        for line in snippets.read_text("utf-8").split("\n"):
            if line and not line.startswith("#"):
                source = line.replace("↵", "\n")
                rows.append({"source": source, "expected": render(source, variable_sets[:1])})
    lines = ",\n".join(json.dumps(row, ensure_ascii=False) for row in rows)
    (folder / "expected.json").write_text(f"[\n{lines}\n]\n", "utf-8")
    print(f"{len(rows)} templates rendered by Jinja2 {jinja2.__version__}")


if __name__ == "__main__":
    main()
