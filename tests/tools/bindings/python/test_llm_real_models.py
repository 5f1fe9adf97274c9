"""Qwen3's own template and tokenizer with scripted replies, and SmolLM2 with its weights."""

import json
import subprocess
from pathlib import Path

import pytest
from llm_rig import ROOT
from openai.types.chat import ChatCompletionMessage

import calrt

QWEN = ROOT.parent / "shared/models/qwen3"
BUILD = Path(calrt._native.__file__).parents[2]
SMOL = BUILD / "models/SmolLM2-135M-Instruct"

CITY = {"type": "object", "properties": {"city": {"enum": ["Oslo", "Bern"]}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": CITY}}]
CALL = '<tool_call>\n{"name": "weather", "arguments": {"city": "Oslo"}}\n</tool_call>'
TURN = "<|im_end|>\n<|im_start|>assistant\n"
SCRIPT = {
    "Weather?" + TURN: f"<think>\nLook it up.\n</think>\n\n{CALL}<|im_end|>",
    "</tool_response>" + TURN: "<think>\nCold.\n</think>\n\nIt is −3 °C 🥶<|im_end|>",
    TURN + "<think>\n\n</think>\n\n": "No idea.<|im_end|>",
}
ASKED = [{"role": "user", "content": "Weather?"}]


@pytest.fixture(scope="module")
def qwen():
    if not QWEN.exists():
        pytest.skip(f"{QWEN} is absent")
    package = ROOT / "testdata/qwen3-shaped"
    with calrt.LLM(package, "fake", tokenizer=QWEN) as plain:
        script = [(plain.tokenize(after), plain.tokenize(reply)) for after, reply in SCRIPT.items()]
    with calrt.LLM(package, calrt.FakeDevice(script=script), tokenizer=QWEN) as llm:
        yield llm


@pytest.mark.parametrize(
    "resend",
    [
        lambda reply: reply,
        lambda reply: reply.message,
        lambda reply: ChatCompletionMessage(**reply.message),
    ],
)
def test_a_tool_loop(qwen, resend):
    reply = qwen.chat(ASKED, tools=TOOLS, temperature=0, max_tokens=60)
    (call,) = reply.tool_calls
    assert (reply.finish_reason, reply.reasoning, reply.content) == (
        "tool_calls",
        "Look it up.",
        "",
    )
    assert (call.function.name, json.loads(call.function.arguments)) == (
        "weather",
        {"city": "Oslo"},
    )

    messages = [*ASKED, resend(reply), {"role": "tool", "tool_call_id": call.id, "content": "-3"}]
    assert qwen.detokenize(qwen.tokenize_chat(messages, tools=TOOLS)).endswith(
        f"Weather?{TURN}{reply.text}<|im_end|>\n"
        f"<|im_start|>user\n<tool_response>\n-3\n</tool_response>{TURN}"
    )
    pieces = list(qwen.chat(messages, tools=TOOLS, temperature=0, max_tokens=60, stream=True))
    assert "".join(piece.reasoning for piece in pieces) == "Cold."
    assert "".join(piece.content for piece in pieces) == "It is −3 °C 🥶"


def test_reasoning_options(qwen):
    def ask(**options):
        return qwen.chat(ASKED, temperature=0, max_tokens=12, **options)

    for off in ({"reasoning_effort": "none"}, {"chat_template_kwargs": {"enable_thinking": False}}):
        assert (ask(**off).reasoning, ask(**off).content) == ("", "No idea.")
    assert ask(reasoning_format="inline").content.startswith("<think>\nLook it up.")
    assert "Look it up.".startswith(short := ask(thinking_budget=3).reasoning) and len(short) < 11


def test_a_forced_call_keeps_to_its_schema_whatever_the_model_would_say(qwen):
    strict = [{"type": "function", "function": {**TOOLS[0]["function"], "strict": True}}]
    choice = {"type": "function", "function": {"name": "weather"}}
    try:
        reply = qwen.chat("Sing!", tools=strict, tool_choice=choice, reasoning_effort="none")
    except calrt.UnsupportedError as error:
        if "XGrammar" not in str(error):
            raise
        pytest.skip("this build has no XGrammar")
    (call,) = reply.tool_calls
    assert json.loads(call.function.arguments) in ({"city": "Oslo"}, {"city": "Bern"})


def test_five_lines_chat_with_smollm2(tmp_path, program):
    if not SMOL.exists():
        pytest.skip("it needs the model from tools/scripts/fetch-model.sh")
    subprocess.run(
        [program("calrt-pack"), SMOL, tmp_path / "smol"], check=True, capture_output=True
    )

    llm = calrt.LLM(tmp_path / "smol")
    messages = [{"role": "user", "content": "What is the capital of France?"}]
    reply = llm.chat(messages, max_tokens=16, temperature=0)
    assert "Paris" in reply.content
    assert llm.logits(llm.tokenize_chat(messages)).argmax() == reply.tokens[0]
