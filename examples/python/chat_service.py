"""A small asyncio service that streams: each line that a client sends is a turn of its chat.

    python examples/python/chat_service.py build/smol --port 8000
    nc 127.0.0.1 8000

An answer comes as lines of JSON, of which the last has a `finish_reason` or an `error`. All the
clients share one model, which batches them, and one that leaves has its answer cancelled.
"""

import argparse
import asyncio
import contextlib
import functools
import json

import calrt


async def send(writer: asyncio.StreamWriter, **fields: str) -> None:
    writer.write(json.dumps(fields).encode() + b"\n")
    await writer.drain()


async def converse(
    llm: calrt.LLM, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    history: list[object] = []
    with contextlib.closing(writer), contextlib.suppress(ConnectionError):
        async for line in reader:
            asked = [*history, {"role": "user", "content": line.decode(errors="replace").strip()}]
            try:
                async with await llm.achat(asked, stream=True, truncate_history=True) as stream:
                    async for piece in stream:
                        await send(writer, content=piece.content)
                    reply = await stream.aresult()
            except calrt.Error as error:
                await send(writer, error=str(error))
            else:
                history = [*asked, reply]
                await send(writer, finish_reason=reply.finish_reason)


async def serve(llm: calrt.LLM, port: int) -> None:
    server = await asyncio.start_server(functools.partial(converse, llm), "127.0.0.1", port)
    print("listening on port", server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Chats with each client that connects.")
    parser.add_argument("package")
    parser.add_argument("--device")
    parser.add_argument("--port", type=int, default=8000)
    given = parser.parse_args()
    with calrt.LLM(given.package, given.device) as model, contextlib.suppress(KeyboardInterrupt):
        asyncio.run(serve(model, given.port))
