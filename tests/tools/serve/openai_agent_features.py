"""Uses the official client against the script in agents_test.cpp: PORT."""

import functools
import json
import os
import sys
from typing import Literal

import openai
import pydantic
from openai.types.responses import Response, ResponseStreamEvent
from openai_client import refusal

EVENT = pydantic.TypeAdapter(ResponseStreamEvent)
WEATHER = {
    "type": "function",
    "name": "weather",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}},
}


class Report(pydantic.BaseModel):
    city: str
    degrees: int


class Verdict(pydantic.BaseModel):
    """It has few values, so even a model with no script for it comes to an end."""

    mood: Literal["glad", "sad"]
    sure: bool


def assembled_output(events):
    """The items that a stream's events build, each step of which must agree with the last."""
    items = []
    for event in events:
        step = event["type"].removeprefix("response.")
        if step == "output_item.added":
            items.append(event["item"])
        item = items[-1]
        assert event["output_index"] == len(items) - 1, event
        assert event.get("item_id", item["id"]) == item["id"], event
        if step == "content_part.added":
            item["content"].append(event["part"])
        elif step.endswith("_text.delta"):
            item["content"][0]["text"] += event["delta"]
        elif step.endswith("_text.done"):
            assert event["text"] == item["content"][0]["text"], event
        elif step == "content_part.done":
            assert [event["part"]] == item["content"], event
        elif step == "function_call_arguments.delta":
            item["arguments"] += event["delta"]
        elif step == "function_call_arguments.done":
            assert event["arguments"] == item["arguments"], event
        elif step == "output_item.done":
            item["status"] = event["item"]["status"]
            assert event["item"] == item, event
    return items


def respond(client, stream, **request):
    """A response, with all that was sent checked against OpenAI's published types."""
    create = client.responses.with_streaming_response.create
    with create(model="any", stream=stream, **request) as raw:
        text = raw.text()
    if not stream:
        return Response.model_validate_json(text, strict=True)
    events = []
    for block in text.removesuffix("\n\n").split("\n\n"):
        if block.startswith(":"):
            continue
        name, data = block.split("\n")
        data = data.removeprefix("data: ")
        event = EVENT.validate_json(data, strict=True)
        assert (name, event.sequence_number) == (f"event: {event.type}", len(events)), block
        events.append(json.loads(data))
    assert [each["type"] for each in events[:2]] == ["response.created", "response.in_progress"]
    assert event.type == f"response.{event.response.status}"
    assert assembled_output(events[2:-1]) == events[-1]["response"]["output"]
    return event.response


def kinds(response):
    return [item.type for item in response.output]


def text_and_thought(client, stream):
    response = respond(client, stream, input="Hello", instructions="Be kind.", metadata={"a": "b"})
    assert kinds(response) == ["reasoning", "message"], response
    assert response.output[0].content[0].text == "Easy.", response
    assert (response.output_text, response.status) == ("Hi there. 你好", "completed"), response
    assert (response.instructions, response.metadata) == ("Be kind.", {"a": "b"}), response
    usage = response.usage
    assert 0 < usage.output_tokens_details.reasoning_tokens < usage.output_tokens, usage
    assert usage.total_tokens == usage.input_tokens + usage.output_tokens, usage

    longer = {"max_tokens": 1000}  # The name that another route has for it counts for less.
    for spare, last in [(-2, "reasoning"), (3, "message")]:
        limit = usage.output_tokens_details.reasoning_tokens + spare
        cut = respond(client, stream, input="Hello", max_output_tokens=limit, extra_body=longer)
        assert cut.incomplete_details.reason == "max_output_tokens", cut
        assert (cut.output[-1].type, cut.output[-1].status) == (last, "incomplete"), cut
        assert (cut.status, cut.usage.output_tokens) == ("incomplete", limit), cut


def tool_loop(client, stream):
    history = [{"role": "user", "content": [{"type": "input_text", "text": "Weather in Oslo?"}]}]
    first = respond(client, stream, input=history, tools=[WEATHER])
    assert kinds(first) == ["reasoning", "message", "function_call"], first
    call = first.output[-1]
    assert (call.name, call.arguments) == ("weather", '{"city": "Oslo"}'), call
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "snow"}
    second = respond(client, stream, input=[*history, *first.output, result], tools=[WEATHER])
    assert second.output_text == "It snows.", second


def stream_helper(client):
    with client.responses.stream(model="any", input="Hello") as events:
        deltas = [each.delta for each in events if each.type == "response.output_text.delta"]
        assert "".join(deltas) == events.get_final_response().output_text == "Hi there. 你好"


def user(text):
    return {"model": "any", "messages": [{"role": "user", "content": text}]}


def structured_output(client):
    report = Report(city="Oslo", degrees=-3)
    chat = client.chat.completions
    whole = chat.parse(**user("Describe Oslo."), response_format=Report)
    with chat.stream(**user("Describe Oslo."), response_format=Report) as events:
        streamed = events.get_final_completion()
    for message in (whole.choices[0].message, streamed.choices[0].message):
        assert (message.parsed, message.reasoning_content) == (report, "Easy."), message
    assert whole.usage.completion_tokens_details.reasoning_tokens > 0, whole
    loose = chat.create(**user("Describe Oslo."), response_format={"type": "json_object"})
    assert Report.model_validate_json(loose.choices[0].message.content) == report, loose

    request = {"model": "any", "input": "Describe Oslo.", "text_format": Report}
    assert client.responses.parse(**request).output_parsed == report
    with client.responses.stream(**request) as events:
        assert events.get_final_response().output_parsed == report

    # The script would greet.
    assert chat.parse(**user("Hello"), response_format=Verdict).choices[0].message.parsed
    assert client.responses.parse(model="any", input="Hello", text_format=Verdict).output_parsed


def constrained_calls(client):
    verdict = openai.pydantic_function_tool(Verdict)
    both = [verdict, openai.pydantic_function_tool(Report)]

    def message(text, **request):
        return client.chat.completions.parse(**user(text), **request).choices[0].message

    assert message("Hello", tools=both).content == "Hi there. 你好"
    assert message("Describe Oslo.", tools=both, response_format=Report).parsed.degrees == -3
    for request in ({}, {"response_format": Verdict}, {"tool_choice": "required"}):
        (call,) = message("Extract Oslo.", tools=both, **request).tool_calls
        assert call.function.parsed_arguments == Report(city="Oslo", degrees=-3), call

    # The script would greet, or call another tool.
    named = {"type": "function", "function": {"name": "Verdict"}}
    alone = {"tools": [verdict], "parallel_tool_calls": False}
    for text, request in [
        ("Hello", {**alone, "tool_choice": "required"}),
        ("Weather in Oslo?", alone),
        ("Extract Oslo.", {"tools": both, "tool_choice": named}),
    ]:
        (call,) = message(text, **request).tool_calls
        assert isinstance(call.function.parsed_arguments, Verdict), call
    flat = {"type": "function", **verdict["function"]}
    choice = {"type": "function", "name": "Verdict"}
    response = respond(client, True, input="Hello", tools=[WEATHER, flat], tool_choice=choice)
    assert kinds(response) == ["reasoning", "function_call"], response
    Verdict.model_validate_json(response.output[1].arguments)


def bad_schemas(client):
    chat = functools.partial(client.chat.completions.create, **user("Hello"))
    response = functools.partial(client.responses.create, model="any", input="Hello")
    for bad, word in [
        ({"type": "text"}, "type"),
        ({"$ref": "#/$defs/Missing"}, "$ref"),
        ({"type": "array", "uniqueItems": True}, "uniqueItems"),
    ]:
        schema = {"type": "object", "properties": {"x": bad}, "required": ["x"]}
        answer = {"name": "a", "strict": True, "schema": schema}
        tool = {"name": "a", "strict": True, "parameters": schema}
        for create, field, value in [
            (chat, "response_format", {"type": "json_schema", "json_schema": answer}),
            (chat, "tools", [{"type": "function", "function": tool}]),
            (response, "text", {"format": {"type": "json_schema", **answer}}),
            (response, "tools", [{"type": "function", **tool}]),
        ]:
            error = refusal(openai.BadRequestError, functools.partial(create, **{field: value}))
            assert error.param == field and f"x.{word}" in error.body["message"], error


if __name__ == "__main__":
    os.environ["no_proxy"] = "127.0.0.1"
    official = openai.OpenAI(
        base_url=f"http://127.0.0.1:{sys.argv[1]}/v1", api_key="none", max_retries=0
    )
    for streams in (False, True):
        text_and_thought(official, streams)
        tool_loop(official, streams)
    stream_helper(official)
    bad_schemas(official)
    structured_output(official)
    constrained_calls(official)
