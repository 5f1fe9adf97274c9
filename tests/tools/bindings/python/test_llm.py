"""Chatting, generating, tokenizing and logits, on the fake device."""

import json
import pickle
import re
import subprocess

import numpy as np
import pydantic
import pytest
from calrt._options import ChatOptions
from llm_rig import END, SMALL, counting, with_ascii_text

import calrt

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture
def folder(tmp_path):
    return with_ascii_text(tmp_path / "model")


@pytest.fixture
def llm(folder):
    with calrt.LLM(folder, calrt.FakeDevice(script=[(list(b";>"), [*b"Hi there", END])])) as model:
        yield model


def formula(prompt, count):
    """The fake device's tokens, from its documentation."""
    tokens = list(prompt)
    for _ in range(count):
        state = 2166136261
        for position, token in enumerate(tokens):
            state = ((state ^ token) * 16777619 ^ position) * 16777619 % 2**32
        tokens.append((state >> 8) % 1000)
    return tokens[len(prompt) :]


def needing_constraints(call):
    try:
        return call()
    except calrt.UnsupportedError as error:
        if "XGrammar" not in str(error):
            raise
        pytest.skip("this build has no XGrammar")


@pytest.mark.parametrize("kind", [list, tuple, np.array, lambda ids: np.array(ids, np.uint8)])
def test_generate_takes_any_ids_and_needs_no_tokenizer(kind, monkeypatch):
    monkeypatch.setenv("CALRT_DEVICE", "fake")
    reply = calrt.LLM(SMALL).generate(kind([1, 2, 3]), max_tokens=np.int64(20))
    assert (reply.tokens, reply.finish_reason) == (formula([1, 2, 3], 20), "length")
    assert f"tokens={reply.tokens}" in repr(reply)


def test_a_reply_has_its_text_usage_and_reason(llm):
    reply = llm.chat(HELLO)
    assert (reply.content, str(reply), reply.finish_reason) == ("Hi there", "Hi there", "stop")
    assert (reply.usage.prompt_tokens, reply.usage.total_tokens) == (len("user:Hello;>"), 20)
    assert reply.message == {"role": "assistant", "content": "Hi there"}
    assert repr(reply).startswith("Reply(content='Hi there', finish_reason='stop', usage=")
    assert pickle.loads(pickle.dumps(reply)) == reply
    assert llm.chat("Hello", stop=" th").content == "Hi"
    assert llm.chat(iter(HELLO), max_tokens=2, model="any").finish_reason == "length"


def test_a_reply_goes_back_into_the_chat_and_its_kv_is_used_again(llm):
    messages = [*HELLO, llm.chat(HELLO), {"role": "user", "content": "More"}]
    prompt = llm.detokenize(llm.tokenize_chat(messages))
    assert prompt == "user:Hello;assistant:Hi there;user:More;>"
    assert llm.chat(messages).usage.cached_tokens >= len("user:Hello;")


def test_the_pieces_join_to_the_reply(llm):
    stream = llm.chat(HELLO, stream=True, logprobs=True)
    pieces, reply = list(stream), stream.result()
    assert "".join(map(str, pieces)) == reply.content == "Hi there"
    assert [token for piece in pieces for token in piece.tokens] == list(b"Hi there")
    assert [entry for piece in pieces for entry in piece.logprobs] == reply.logprobs
    assert repr(stream) == "<calrt.Stream, ended, 8 tokens read>"


def test_logprobs_are_the_softmax_of_the_logits(llm):
    row = llm.logits("abc")[: END + 1].astype(np.float64)
    expected = row - np.log(np.exp(row).sum())
    (entry,) = llm.generate("abc", max_tokens=1, logprobs=True, top_logprobs=3).logprobs
    assert (entry.token, entry.bytes) == (chr(entry.id), bytes([entry.id]))
    assert entry.logprob == pytest.approx(expected.max(), abs=1e-4)
    top = [other.logprob for other in entry.top_logprobs]
    assert top == pytest.approx(sorted(expected)[:-4:-1], abs=1e-4)


def test_sampling_follows_its_seed_and_biases(llm):
    def sample(**options):
        return llm.generate("a", max_tokens=12, temperature=1.5, ignore_eos=True, **options).tokens

    assert sample(seed=1) == sample(seed=1) != sample(seed=2)
    assert sample(logit_bias={np.int32(65): 100}) == [65] * 12


def test_logits_are_those_of_the_last_position_or_of_all():
    llm = calrt.LLM(SMALL, calrt.FakeDevice(logits=lambda seen: counting(seen) * len(seen)))
    tokens = list(range(40, 0, -1))
    expected = np.eye(1000)[np.add(tokens, 1)] * np.arange(1, 41)[:, None]
    last, every = llm.logits(tokens), llm.logits(tokens, all_positions=True)
    llm.close()
    assert last.dtype == every.dtype == np.float32
    np.testing.assert_array_equal(last, expected[-1], strict=False)
    np.testing.assert_array_equal(every, expected, strict=False)
    assert (last.shape, every.shape) == ((1000,), (40, 1000))


def test_tokenize_and_detokenize(llm):
    assert llm.tokenize("a\0b<end>") == [97, 0, 98, END]
    assert llm.detokenize([97, END]) == "a<end>"
    assert llm.detokenize(np.array([97, END]), skip_special_tokens=True) == "a"
    assert (llm.tokenize(""), llm.detokenize([])) == ([], "")
    with pytest.raises(calrt.UnsupportedError, match="tokenizer.json"):
        calrt.LLM(SMALL, "fake").tokenize("a")


class Light(pydantic.BaseModel):
    on: bool


def test_constraints_hold_the_answer(llm):
    digits = needing_constraints(lambda: llm.chat(HELLO, regex=r"\d{3}-\d"))
    assert re.fullmatch(r"\d{3}-\d", digits.content)
    assert llm.generate("a", grammar='root ::= "yes" | "no"').content in ("yes", "no")
    schema = Light.model_json_schema()
    for given in (Light, schema, json.dumps(schema)):
        Light.model_validate_json(llm.chat(HELLO, json_schema=given, strict=True).content)
    assert llm.chat(HELLO, response_format=Light, max_tokens=6).content == '{"on":'


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda llm: llm.chat(HELLO, temprature=None), TypeError, "did you mean 'temperature'"),
        (lambda llm: llm.generate("a", tools=[]), TypeError, "no option 'tools'; it takes max_"),
        (lambda llm: llm.chat(HELLO, extra_body={"n": 2}), calrt.UnsupportedError, "'n' is not"),
        (lambda llm: llm.chat(HELLO, top_p=2), calrt.InputError, "top_p: expected a number"),
        (lambda llm: llm.chat(HELLO, top_p=float("nan")), calrt.InputError, "top_p"),
        (lambda llm: llm.chat(HELLO, stop=b"x"), calrt.InputError, "stop: b'x' is no"),
        (lambda llm: llm.chat([{"role": "user"}]), calrt.InputError, r"messages\[0\].*content"),
        (lambda llm: llm.chat([]), calrt.InputError, "empty"),
        (lambda llm: llm.chat("\ud800"), calrt.InputError, "request"),
        (lambda llm: llm.chat("a" * 300), calrt.ContextFullError, "256"),
        (lambda llm: llm.generate([]), calrt.InputError, "no tokens"),
        (lambda llm: llm.generate([1000]), calrt.InputError, "vocabulary of 1000"),
        (lambda llm: llm.generate([-1]), calrt.InputError, "prompt"),
        (lambda llm: llm.generate([1.5]), calrt.InputError, "prompt"),
        (lambda llm: llm.generate(["a"]), calrt.InputError, "prompt"),
        (lambda llm: llm.logits([[1, 2]]), calrt.InputError, "flat list"),
        (lambda llm: llm.logits([], all_positions=True), calrt.InputError, "no tokens"),
        (lambda llm: llm.detokenize([1000]), calrt.InputError, "1000"),
        (lambda llm: llm.tokenize("\ud800"), UnicodeEncodeError, "surrogate"),
    ],
)
def test_a_bad_call_is_named_and_harms_nothing(llm, call, error, message):
    with pytest.raises(error, match=message):
        call(llm)
    assert llm.chat(HELLO).content == "Hi there"


@pytest.mark.parametrize(
    "name", sorted(ChatOptions.__annotations__.keys() - {"model", "extra_body"})
)
def test_the_library_reads_every_option_that_the_types_offer(llm, name):
    beside = {"json_schema": {}} if name == "strict" else {}
    with pytest.raises(calrt.InputError, match=name):
        llm.chat(HELLO, **{name: [[]]}, **beside)


def test_a_device_fault_is_outlived_or_reported():
    once = calrt.LLM(SMALL, "fake:fault=error@3")
    assert once.generate([1], max_tokens=8).tokens == formula([1], 8)
    stream = calrt.LLM(SMALL, "fake:fault=error@3+").generate([1], stream=True)
    assert next(stream).tokens == formula([1], 1)
    with pytest.raises(calrt.DeviceError):
        list(stream)


def test_closing_ends_the_model_and_only_a_device_that_it_opened():
    device = calrt.FakeDevice()
    with calrt.LLM(SMALL, [device, "fake"]) as llm:
        assert len(llm.status()["devices"]) == 2
    assert repr(llm).endswith("on 'fake', 'fake', context 256, vocabulary 1000, closed>")
    with pytest.raises(calrt.InputError, match="LLM is closed"):
        llm.generate([1])
    with pytest.raises(calrt.InputError, match="device is closed"):
        calrt.LLM(SMALL, llm.devices[1])
    again = calrt.LLM(SMALL, device)
    device.close()
    assert "closed" in repr(again)


@pytest.mark.parametrize("error", [KeyError("mine"), SystemExit(3), KeyboardInterrupt()])
@pytest.mark.parametrize(
    "call",
    [
        lambda llm: llm.generate([1], max_tokens=9),
        lambda llm: list(llm.generate([1], max_tokens=9, stream=True)),
        lambda llm: llm.logits([1, 2, 3, 4]),
    ],
)
def test_an_exception_of_a_logits_function_comes_back_as_itself(call, error):
    pending = [error]

    def logits(history):
        if len(history) == 3 and pending:
            raise pending.pop()
        return counting(history)

    llm = calrt.LLM(SMALL, calrt.FakeDevice(logits=logits))
    with pytest.raises(type(error)) as caught:
        call(llm)
    assert caught.value is error
    assert llm.generate([1], max_tokens=4).tokens == [2, 3, 4, 5]


def test_such_an_exception_reaches_only_its_own_request():
    def logits(history):
        if len(history) == 20 and history[0] > 0:
            raise ValueError(history[0])
        return counting(history)

    llm = calrt.LLM(SMALL, calrt.FakeDevice(logits=logits))
    streams = [llm.generate([first], max_tokens=30, stream=True) for first in range(6)]
    assert streams[0].result().tokens == list(range(1, 31))
    for first in range(1, 6):
        with pytest.raises(ValueError, match=str(first)):
            streams[first].result()


def test_a_logits_function_may_ask_another_model_but_not_its_own():
    teacher = calrt.LLM(SMALL, "fake")
    pupil = calrt.LLM(SMALL, calrt.FakeDevice(logits=teacher.logits))
    assert pupil.generate([1, 2], max_tokens=5).tokens == formula([1, 2], 5)
    circular = calrt.LLM(SMALL, calrt.FakeDevice(logits=lambda seen: circular.logits(seen)))
    with pytest.raises(calrt.InputError, match="its own device"):
        circular.generate([1])
    with pytest.raises(calrt.InputError, match="logits"):
        calrt.LLM(SMALL, calrt.FakeDevice(logits=lambda seen: [1, 2])).generate([1])


def test_calrt_run_answers_as_a_model_does(folder, program):
    defaults = {"do_sample": True, "temperature": 2, "top_k": 20, "repetition_penalty": 1.3}
    (folder / "generation_config.json").write_text(json.dumps(defaults))
    options = ["--device=fake", "--prompt=Hello", "--seed=5", "--max-new-tokens=12", "--json"]
    printed = json.loads(subprocess.check_output([program("calrt-run"), folder, *options]))
    with calrt.LLM(folder, "fake") as llm:
        assert printed["prompt_tokens"] == llm.tokenize_chat(HELLO)
        assert printed["tokens"] == llm.chat(HELLO, seed=5, max_tokens=12).tokens
        assert printed["tokens"] != llm.chat(HELLO, temperature=0, max_tokens=12).tokens
