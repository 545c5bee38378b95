#!/usr/bin/env python3
"""Puts tooljig under load, in front of a scripted server. Linux only: it reads the proxy's costs from /proc.

It fails if a reply is lost or mixed up, if memory grows with the number of requests, or if ten times the size costs
far more than ten times the processor time or memory.
"""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import json
import re
import resource
import sys
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "lib"))

import launch
import scripted
from launch import Server
from resources import cpu_seconds, mebibytes
from scripted import Call, Json, Reply, number_after

PATHS = ["/v1/chat/completions", "/api/chat", "/v1/messages", "/v1/responses"]
CONNECTIONS = 32
# "About ten times", with room for a noisy machine. Anything quadratic gives 100.
MAX_RATIO = 15
MAX_GROWTH = 1.15


def model(body: bytes) -> Reply:
    """Finds `mark-N` in the prompt, and puts that mark in its text and in a call to `note`.

    If N is odd, the call needs a repair; if N ends in 0, it needs a retry. `words-N` and `filler-N` in the prompt set
    the length of the text and of the call, and `gather-N` holds the end of the reply until N such requests are open.
    """
    number = number_after(b"mark-", body)
    mark = f"mark-{number}"
    if scripted.is_constrained(body):
        return scripted.constrained_reply("note", {"mark": mark, "count": 7})
    arguments: Json = {"mark": mark + " " * number_after(b"filler-", body)}
    if number % 10:
        arguments["count"] = "7" if number % 2 else 7
    text = mark + " word" * (number_after(b"words-", body) or 5)
    return Reply(text, [Call("note", json.dumps(arguments))], gather=number_after(b"gather-", body))


def request(number: int, prompt: str = "", more_tools: int = 0, variant: int | None = None) -> bytes:
    """Unless `variant` fixes them, protocol and streaming change from one request to the next."""
    stream, index = divmod(number // 10 % 8 if variant is None else variant, 4)
    schemas: dict[str, Json] = {"note": {"mark": {"type": "string"}, "count": {"type": "integer"}}}
    # These are new to the proxy's cache.
    schemas |= {
        f"t{n}": {f"key{number}_{n}": {"type": "string"}, "mode": {"enum": ["a", "b"]}} for n in range(more_tools)
    }
    tools: list[Json] = []
    for name, properties in schemas.items():
        schema = {"type": "object", "properties": properties, "required": list(properties)}
        function: Json = {"name": name, "input_schema" if index == 2 else "parameters": schema}
        nested: Json = {"type": "function", "function": function}
        tools.append([nested, nested, function, {"type": "function", **function}][index])
    messages = [{"role": "user", "content": f"mark-{number} has a count of 7. {prompt}"}]
    fields = {
        "model": scripted.MODEL,
        "stream": bool(stream),
        "input" if index == 3 else "messages": messages,
        "tools": tools,
    }
    body = json.dumps(fields).encode()
    return b"POST %b HTTP/1.1\r\ncontent-length: %d\r\n\r\n%b" % (PATHS[index].encode(), len(body), body)


async def read_reply(reader: asyncio.StreamReader) -> bytes:
    head = await reader.readuntil(b"\r\n\r\n")
    if b"chunked" not in head:
        return head + await reader.readexactly(number_after(b"content-length: ", head))
    parts = [head]
    while size := int(await reader.readline(), 16):
        parts.append((await reader.readexactly(size + 2))[:-2])
    await reader.readline()
    return b"".join(parts)


async def client(proxy: Server, requests: Iterator[tuple[int, bytes]]) -> None:
    reader, writer = await asyncio.open_connection("127.0.0.1", proxy.port)
    with contextlib.closing(writer):
        for number, data in requests:
            writer.write(data)
            reply = await read_reply(reader)
            marks = re.findall(rb"mark-(\d+)", reply)
            is_own = len(marks) >= 2 and set(marks) == {b"%d" % number}
            if not (reply.startswith(b"HTTP/1.1 200") and is_own and re.search(rb'count\\?": ?7', reply)):
                raise SystemExit(f"request {number} got: {reply[:2000]!r}")


def send(proxy: Server, connections: int, requests: Iterator[tuple[int, bytes]]) -> None:
    async def all_clients() -> None:
        await asyncio.wait_for(asyncio.gather(*(client(proxy, requests) for _ in range(connections))), 900)

    asyncio.run(all_clients())


def check_streams(proxy: Server, count: int) -> bool:
    send(proxy, count, ((n, request(n, f"gather-{count}", variant=4 + n % 4)) for n in range(count)))
    print(f"{count:,} streams open at once: each got its own reply. Peak memory {mebibytes(proxy, 'VmHWM'):.0f} MiB.")
    return True


def check_requests(proxy: Server, count: int) -> bool:
    memory = []
    for tenth in range(10):
        send(proxy, CONNECTIONS, ((n, request(n)) for n in range(count * tenth // 10, count * (tenth + 1) // 10)))
        memory.append(mebibytes(proxy, "VmRSS"))
    print(f"{count:,} requests: each got its own reply. MiB after each tenth:", *(f"{size:.1f}" for size in memory))
    # The first tenths fill what is bounded: the history, the pools and the allocator's arenas.
    return max(memory[5:]) <= max(memory[:5]) * MAX_GROWTH


def sized(what: str, number: int, size: int) -> bytes:
    prompts = {"request bytes": "x" * size, "reply tokens": f"words-{size}", "call bytes": f"filler-{size}"}
    return request(number, prompts.get(what, ""), size if what == "tools" else 0, variant=4)


def cost(proxy: Server, what: str, size: int) -> tuple[float, float]:
    """Processor seconds and peak memory, above those of a proxy that has served one small request."""
    send(proxy, 1, iter([(1, request(1))]))
    seconds, memory = cpu_seconds(proxy), mebibytes(proxy, "VmHWM")
    send(proxy, 1, ((n, sized(what, n, size)) for n in range(1, 60, 2)))
    return max(cpu_seconds(proxy) - seconds, 0.01), max(mebibytes(proxy, "VmHWM") - memory, 1.0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="a release build of tooljig")
    parser.add_argument("--streams", type=int, default=1000)
    parser.add_argument("--requests", type=int, default=100_000)
    options = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    passed = []
    with scripted.in_process(model) as upstream:
        with launch.tooljig(options.binary, upstream) as proxy:
            passed.append(check_streams(proxy, options.streams))
        with launch.tooljig(options.binary, upstream) as proxy:
            passed.append(check_requests(proxy, options.requests))
        for what, usual in [("request bytes", 10**6), ("tools", 100), ("reply tokens", 4000), ("call bytes", 50_000)]:
            costs = []
            for size in (usual, 10 * usual):
                with launch.tooljig(options.binary, upstream) as proxy:
                    costs.append(cost(proxy, what, size))
            seconds, memory = (large / small for small, large in zip(*costs))
            print(f"{usual:,} to {10 * usual:,} {what}: {seconds:.1f} times the time, {memory:.1f} times the memory.")
            passed.append(max(seconds, memory) <= MAX_RATIO)
    print("Passed." if all(passed) else "FAILED")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
