"""Uses the official client against the script in agents_test.cpp: PORT."""

import json
import os
import sys

import openai
import pydantic
from openai.types.responses import Response, ResponseStreamEvent

EVENT = pydantic.TypeAdapter(ResponseStreamEvent)
WEATHER = {
    "type": "function",
    "name": "weather",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}},
}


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

    for spare, last in [(-2, "reasoning"), (3, "message")]:
        limit = usage.output_tokens_details.reasoning_tokens + spare
        cut = respond(client, stream, input="Hello", max_output_tokens=limit)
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


if __name__ == "__main__":
    os.environ["no_proxy"] = "127.0.0.1"
    official = openai.OpenAI(
        base_url=f"http://127.0.0.1:{sys.argv[1]}/v1", api_key="none", max_retries=0
    )
    for streams in (False, True):
        text_and_thought(official, streams)
        tool_loop(official, streams)
    stream_helper(official)
