"""A Chat Completions server on loopback that answers at once, for the load and install checks.

usage: scripted_server.py PORT

It finds `mark-N` in the prompt, and puts that mark in its text and in a call to `note`. If N is odd, the call needs
a repair; if N ends in 0, it needs a regeneration. `words-N` and `filler-N` in the prompt set the length of the text
and of the call, and `gather-N` holds the end of the reply back until N such requests are open.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import re
import sys
from collections.abc import AsyncIterator

Json = dict[str, object]

PIECE_CHARS = 16


def number_after(word: bytes, text: bytes) -> int:
    found = re.search(word + rb"(\d+)", text)
    return int(found[1]) if found else 0


def event(delta: Json, finish: str | None = None) -> bytes:
    return f"data: {json.dumps({'choices': [{'index': 0, 'delta': delta, 'finish_reason': finish}]})}\n\n".encode()


def write_reply(body: bytes) -> tuple[list[str], str | None]:
    """The pieces of the text, and the arguments of the call."""
    number = number_after(b"mark-", body)
    arguments: Json = {"mark": f"mark-{number}", "count": "7" if number % 2 else 7}
    if b'"response_format"' in body:
        return [json.dumps({"tool_calls": [{"name": "note", "arguments": arguments}]})], None
    if number % 10 == 0:
        arguments["count"] = "several"
    arguments["mark"] = f"mark-{number}" + " " * number_after(b"filler-", body)
    return [f"mark-{number}"] + [" word"] * (number_after(b"words-", body) or 5), json.dumps(arguments)


class Server:
    def __init__(self) -> None:
        self.gathered = 0
        self.all_there = asyncio.Event()

    async def stream(self, body: bytes) -> AsyncIterator[bytes]:
        text, arguments = write_reply(body)
        yield b"".join(event({"content": piece}) for piece in text)
        if wanted := number_after(b"gather-", body):
            self.gathered += 1
            if self.gathered >= wanted:
                self.all_there.set()
            await self.all_there.wait()
        if arguments:
            functions = [{"name": "note"}]
            functions += [
                {"arguments": arguments[at : at + PIECE_CHARS]} for at in range(0, len(arguments), PIECE_CHARS)
            ]
            yield b"".join(event({"tool_calls": [{"index": 0, "function": function}]}) for function in functions)
        yield event({}, "stop") + b"data: [DONE]\n\n"

    async def answer(self, head: bytes, body: bytes, writer: asyncio.StreamWriter) -> None:
        if re.search(rb'"stream": ?true', body):
            writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n")
            async for chunk in self.stream(body):
                writer.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            writer.write(b"0\r\n\r\n")
            return
        reply: Json = {"data": [{"id": "scripted"}]}
        if head.startswith(b"POST"):
            text, arguments = write_reply(body)
            calls = [{"function": {"name": "note", "arguments": arguments}}] if arguments else []
            reply = {"choices": [{"message": {"content": "".join(text), "tool_calls": calls}, "finish_reason": "stop"}]}
        data = json.dumps(reply).encode()
        writer.write(
            b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b" % (len(data), data)
        )

    async def converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                await self.answer(
                    head, await reader.readexactly(number_after(b"content-length: ", head.lower())), writer
                )
                await writer.drain()


async def serve(port: int) -> None:
    server = await asyncio.start_server(Server().converse, "127.0.0.1", port, backlog=4096)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1])))
