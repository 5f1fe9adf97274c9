"""Uses agent frameworks at their defaults against the script in agents_test.cpp: PORT."""

import asyncio
import os
import sys

import pydantic

# The frameworks read these as they are imported. Nothing may be sent anywhere but to the server.
os.environ.update(
    OPENAI_BASE_URL=f"http://127.0.0.1:{sys.argv[1]}/v1",
    OPENAI_API_BASE=f"http://127.0.0.1:{sys.argv[1]}/v1",
    OPENAI_API_KEY="none",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    LANGSMITH_TRACING="false",
    LANGSMITH_TRACING_V2="false",
    LANGCHAIN_TRACING_V2="false",
    OTEL_SDK_DISABLED="true",
    no_proxy="127.0.0.1",
)

import agents
import instructor
import langchain_openai
import pydantic_ai


class Report(pydantic.BaseModel):
    city: str
    degrees: int


REPORT = Report(city="Oslo", degrees=-3)


async def openai_agents():
    cities = []

    @agents.function_tool
    def weather(city: str) -> str:
        """The weather in a city."""
        cities.append(city)
        return "frost"

    forecaster = agents.Agent(name="forecaster", tools=[weather], output_type=Report)
    triage = agents.Agent(name="triage", instructions="Pass it on.", handoffs=[forecaster])
    whole = await agents.Runner.run(triage, "Plan for Oslo.")
    streamed = agents.Runner.run_streamed(triage, "Plan for Oslo.")
    async for _ in streamed.stream_events():
        pass
    for result in (whole, streamed):
        assert result.final_output == REPORT and result.last_agent is forecaster, result
    assert cities == ["Oslo", "Oslo"], cities


async def pydantic_agents():
    def weather(city: str) -> str:
        """The weather in a city."""
        return {"Oslo": "rain"}[city]

    for model in ("openai:qwen3", "openai-chat:qwen3"):
        agent = pydantic_ai.Agent(model, tools=[weather], output_type=Report)
        result = await agent.run("Report on Oslo.")
        assert result.output == REPORT, result.all_messages()
        native = pydantic_ai.Agent(model, output_type=pydantic_ai.NativeOutput(Report))
        assert (await native.run("Describe Oslo.")).output == REPORT


def langchain():
    model = langchain_openai.ChatOpenAI(model="qwen3")
    for method, question in [
        ("json_schema", "Describe Oslo."),
        ("json_mode", "Describe Oslo."),
        ("function_calling", "Extract Oslo."),
    ]:
        assert model.with_structured_output(Report, method=method).invoke(question) == REPORT


def instructor_client():
    messages = [{"role": "user", "content": "Extract Oslo."}]
    report = instructor.from_provider("openai/qwen3").create(
        response_model=Report, messages=messages
    )
    assert report.model_dump() == REPORT.model_dump(), report


if __name__ == "__main__":
    agents.set_tracing_disabled(True)
    asyncio.run(openai_agents())
    asyncio.run(pydantic_agents())
    langchain()
    instructor_client()
