#!/usr/bin/env python3
"""Puts tooljig under load, in front of scripted_server.py. Linux only: it reads the proxy's costs from /proc.

It fails if a reply is lost or mixed up, if memory grows with the number of requests, or if ten times the size costs
far more than ten times the processor time or memory.
"""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import json
import os
import re
import resource
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from scripted_server import Json, number_after

PATHS = ["/v1/chat/completions", "/api/chat", "/v1/messages", "/v1/responses"]
CONNECTIONS = 32
# "About ten times", with room for a noisy machine. Anything quadratic gives 100.
MAX_RATIO = 15
MAX_GROWTH = 1.15


@dataclass
class Process:
    pid: int
    port: int

    def mebibytes(self, field: str) -> float:
        return number_after(field.encode() + rb":\s*", Path(f"/proc/{self.pid}/status").read_bytes()) / 1024

    def cpu_seconds(self) -> float:
        user, system = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def running(*command: str) -> Iterator[Process]:
    """Starts a server with a free port in place of @PORT@."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    quiet = subprocess.DEVNULL
    child = subprocess.Popen([word.replace("@PORT@", str(port)) for word in command], stdout=quiet, stderr=quiet)
    try:
        for _ in range(300):
            with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.1)
        yield Process(child.pid, port)
    finally:
        child.kill()
        child.wait()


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
    messages = [{"role": "user", "content": f"mark-{number} {prompt}"}]
    fields = {
        "model": "scripted",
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


async def client(proxy: Process, requests: Iterator[tuple[int, bytes]]) -> None:
    reader, writer = await asyncio.open_connection("127.0.0.1", proxy.port)
    with contextlib.closing(writer):
        for number, data in requests:
            writer.write(data)
            reply = await read_reply(reader)
            marks = re.findall(rb"mark-(\d+)", reply)
            is_own = len(marks) >= 2 and set(marks) == {b"%d" % number}
            if not (reply.startswith(b"HTTP/1.1 200") and is_own and re.search(rb'count\\?": ?7', reply)):
                raise SystemExit(f"request {number} got: {reply[:2000]!r}")


def send(proxy: Process, connections: int, requests: Iterator[tuple[int, bytes]]) -> None:
    async def all_clients() -> None:
        await asyncio.wait_for(asyncio.gather(*(client(proxy, requests) for _ in range(connections))), 900)

    asyncio.run(all_clients())


def check_streams(proxy: Process, count: int) -> bool:
    send(proxy, count, ((n, request(n, f"gather-{count}", variant=4 + n % 4)) for n in range(count)))
    print(f"{count:,} streams open at once: each got its own reply. Peak memory {proxy.mebibytes('VmHWM'):.0f} MiB.")
    return True


def check_requests(proxy: Process, count: int) -> bool:
    memory = []
    for tenth in range(10):
        send(proxy, CONNECTIONS, ((n, request(n)) for n in range(count * tenth // 10, count * (tenth + 1) // 10)))
        memory.append(proxy.mebibytes("VmRSS"))
    print(f"{count:,} requests: each got its own reply. MiB after each tenth:", *(f"{size:.1f}" for size in memory))
    # The first tenths fill what is bounded: the history, the pools and the allocator's arenas.
    return max(memory[5:]) <= max(memory[:5]) * MAX_GROWTH


def sized(what: str, number: int, size: int) -> bytes:
    prompts = {"request bytes": "x" * size, "reply tokens": f"words-{size}", "call bytes": f"filler-{size}"}
    return request(number, prompts.get(what, ""), size if what == "tools" else 0, variant=4)


def cost(proxy: Process, what: str, size: int) -> tuple[float, float]:
    """Processor seconds and peak memory, above those of a proxy that has served one small request."""
    send(proxy, 1, iter([(1, request(1))]))
    seconds, memory = proxy.cpu_seconds(), proxy.mebibytes("VmHWM")
    send(proxy, 1, ((n, sized(what, n, size)) for n in range(1, 60, 2)))
    return max(proxy.cpu_seconds() - seconds, 0.01), max(proxy.mebibytes("VmHWM") - memory, 1.0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="a release build of tooljig")
    parser.add_argument("--streams", type=int, default=1000)
    parser.add_argument("--requests", type=int, default=100_000)
    options = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    passed = []
    with running(sys.executable, "-B", str(Path(__file__).with_name("scripted_server.py")), "@PORT@") as server:
        command = [options.binary, "--upstream", f"127.0.0.1:{server.port}", "--listen", "127.0.0.1:@PORT@"]
        with running(*command) as proxy:
            passed.append(check_streams(proxy, options.streams))
        with running(*command) as proxy:
            passed.append(check_requests(proxy, options.requests))
        for what, usual in [("request bytes", 10**6), ("tools", 100), ("reply tokens", 4000), ("call bytes", 50_000)]:
            costs = []
            for size in (usual, 10 * usual):
                with running(*command) as proxy:
                    costs.append(cost(proxy, what, size))
            seconds, memory = (large / small for small, large in zip(*costs))
            print(f"{usual:,} to {10 * usual:,} {what}: {seconds:.1f} times the time, {memory:.1f} times the memory.")
            passed.append(max(seconds, memory) <= MAX_RATIO)
    print("Passed." if all(passed) else "FAILED")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
