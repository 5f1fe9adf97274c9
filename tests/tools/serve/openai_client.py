"""Uses a local calrt-serve through the official client: SCENARIO PORT KEY."""

import functools
import json
import os
import sys

import openai

WEATHER = {
    "type": "function",
    "function": {
        "name": "weather",
        "parameters": {"type": "object", "properties": {"city": {"type": "string"}}},
    },
}


def ask(client, stream, **request):
    """The whole reply. The client's own helper puts a stream together."""
    request["model"] = client.models.list().data[0].id
    if not stream:
        return client.chat.completions.create(**request)
    usage = {"include_usage": True}
    with client.chat.completions.stream(**request, stream_options=usage) as events:
        return events.get_final_completion()


def refusal(kind, call):
    try:
        call()
    except kind as error:
        return error
    raise AssertionError(f"no {kind.__name__}")


def chat(client):
    messages = [{"role": "user", "content": "What is the capital of France?"}]
    whole = ask(client, False, messages=messages, logprobs=True, top_logprobs=2)
    text = whole.choices[0].message.content
    assert "Paris" in text and whole.choices[0].finish_reason == "stop", whole
    tokens = whole.choices[0].logprobs.content
    assert b"".join(bytes(token.bytes) for token in tokens).decode() == text
    assert all(token.top_logprobs[0].token == token.token for token in tokens)

    streamed = ask(client, True, messages=messages)
    assert streamed.choices[0].message.content == text, streamed
    assert streamed.usage.completion_tokens == len(tokens)

    messages += [whole.choices[0].message, {"role": "user", "content": "And of Italy?"}]
    second = ask(client, False, messages=messages, max_completion_tokens=12)
    assert "Rome" in second.choices[0].message.content, second
    assert second.usage.prompt_tokens_details.cached_tokens == whole.usage.total_tokens

    raw = client.completions.create(
        model=whole.model, prompt="1, 2, 3, 4,", max_tokens=2, logprobs=1
    )
    assert raw.choices[0].text == "".join(raw.choices[0].logprobs.tokens) == " 5", raw


def tools(client):
    for stream in (False, True):
        messages = [{"role": "user", "content": "Weather in Oslo?"}]
        choice = ask(client, stream, messages=messages, tools=[WEATHER]).choices[0]
        assert choice.finish_reason == "tool_calls", choice
        assert choice.message.content == "Let me look.", choice
        (call,) = choice.message.tool_calls
        assert call.function.name == "weather"
        result = json.loads(call.function.arguments)["city"] + ": snow"
        messages += [
            choice.message,
            {"role": "tool", "tool_call_id": call.id, "content": result},
        ]
        answer = ask(client, stream, messages=messages, tools=[WEATHER]).choices[0]
        assert answer.message.content == "It snows.", answer
        assert answer.finish_reason == "stop"

    error = refusal(openai.BadRequestError, lambda: ask(client, False, messages=messages, n=129))
    assert error.param == "n"
    refusal(openai.AuthenticationError, client.with_options(api_key="x").models.list)


def reasoning(client):
    def reply_to(question, stream, *, more=(), extra=None, **request):
        messages = [{"role": "user", "content": question}, *more]
        return ask(client, stream, messages=messages, tools=[WEATHER], extra_body=extra, **request)

    for stream in (False, True):
        choice = reply_to("Muse", stream, stop=["but", "\n"]).choices[0]
        thought = choice.message.reasoning_content
        assert thought.startswith("I could <tool_call>") and thought.endswith(", but no."), choice
        assert choice.message.content == "I will not. 你好", choice
        assert not choice.message.tool_calls and choice.finish_reason == "stop", choice

        inline = reply_to("Muse", stream, extra={"reasoning_format": "inline"}).choices[0].message
        assert inline.content == f"<think>\n{thought}\n</think>\n\nI will not. 你好", inline
        assert not inline.tool_calls and not hasattr(inline, "reasoning_content"), inline

        short = reply_to("Muse", stream, extra={"thinking_budget": 3})
        assert short.choices[0].message.reasoning_content == "I could", short
        assert short.choices[0].message.content == "In short, no.", short
        assert short.usage.completion_tokens_details.reasoning_tokens == 6, short

        quick = reply_to("Muse", stream, reasoning_effort="none")
        assert quick.choices[0].message.content == "At once.", quick
        assert quick.usage.completion_tokens_details.reasoning_tokens == 0, quick
        full_stop = {"stop_token_ids": [13]}
        cut = reply_to("Muse", stream, reasoning_effort="none", extra=full_stop).choices[0]
        assert (cut.message.content, cut.finish_reason) == ("At once", "stop"), cut

        message = reply_to("Call", stream, reasoning_effort="high").choices[0].message
        (call,) = message.tool_calls
        assert call.function.arguments == '{"city": 100000000000000000001}', call
        # The script answers only if the thought is in the prompt again.
        call.function.arguments = '{"city": 1}'
        result = {"role": "tool", "tool_call_id": call.id, "content": "snow"}
        answer = reply_to("Call", stream, more=[message, result], max_tokens=8).choices[0]
        assert answer.message.content == "It snows.", answer

    for field, value in [
        ("reasoning_format", "hidden"),
        ("reasoning_effort", "lots"),
        ("thinking_budget", -2),
        ("stop_token_ids", [151936]),
    ]:
        bad = functools.partial(reply_to, "Muse", False, extra={field: value})
        assert refusal(openai.BadRequestError, bad).param == field


if __name__ == "__main__":
    scenario, port, key = sys.argv[1:]
    os.environ["no_proxy"] = "127.0.0.1"
    official = openai.OpenAI(
        base_url=f"http://127.0.0.1:{port}/v1",
        api_key=key,
        max_retries=0,
        # Checks every reply against the types that are generated from the API's specification.
        _strict_response_validation=True,
    )
    {"chat": chat, "tools": tools, "reasoning": reasoning}[scenario](official)
