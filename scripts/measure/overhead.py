#!/usr/bin/env python3
"""Measures the latency that tooljig adds, beside toolrails, in front of a server that answers at once. Linux only.

The server poses first as a plain OpenAI-compatible one, and then as Ollama.
Each request goes direct and through both proxies in turn, over connections that stay open, and is timed to the last
byte of the reply. What a proxy adds is its median less the direct one.
"""

from __future__ import annotations

import argparse
import itertools
import json
import socket
import statistics
import sys
import time
from io import BufferedIOBase
from pathlib import Path
from urllib.parse import urlsplit

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "lib"))

import launch
import scripted
from conversation import EDIT, EDIT_TOOLS, after_reads
from resources import mebibytes
from scripted import Call, Json, Reply, number_after

WARM_UP = 100
# One at a time, each proxy finds the processor's caches as the others left them. In a row, it finds its own.
BURSTS = [1, 20]
SMALL: Json = {
    "model": scripted.MODEL,
    "messages": [{"role": "user", "content": "What is the weather in Oslo?"}],
    "tools": [
        {
            "type": "function",
            "function": {
                "name": "get_weather",
                "description": "The current weather in a city.",
                "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
            },
        }
    ],
}


def valid_call(request: Json) -> Call:
    """To the first tool that needs only strings."""
    for tool in request["tools"]:
        schema = tool["function"]["parameters"]
        required = schema.get("required", [])
        if required and all(schema["properties"][key].get("type") == "string" for key in required):
            return Call(tool["function"]["name"], json.dumps(dict.fromkeys(required, "Oslo")))
    raise SystemExit("the request has no tool whose required arguments are all strings")


def read_response(stream: BufferedIOBase) -> tuple[bytes, bytes]:
    """The head and the body."""
    head = b""
    while (line := stream.readline()).strip():
        head += line
    if b"chunked" not in head:
        return head, stream.read(number_after(b"content-length: ", head.lower()))
    chunks = []
    while size := int(stream.readline(), 16):
        chunks.append(stream.read(size + 2)[:-2])
    stream.readline()
    return head, b"".join(chunks)


def medians(ports: list[int], request: Json, call: Call, rounds: int, burst: int) -> list[float]:
    """In milliseconds. Each port gets `burst` requests in a row."""
    body = json.dumps(request).encode()
    data = b"POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n"
    data += b"content-length: %d\r\n\r\n%b" % (len(body), body)
    name = call.name.encode()
    sockets = [socket.create_connection(("127.0.0.1", port)) for port in ports]
    streams = [connection.makefile("rb") for connection in sockets]
    times: list[list[float]] = [[] for _ in ports]
    orders = itertools.cycle(itertools.permutations(range(len(ports))))
    turns = (index for order in orders for index in order for _ in range(burst))
    for index in itertools.islice(turns, (WARM_UP + rounds) * len(ports)):
        started = time.perf_counter()
        sockets[index].sendall(data)
        head, reply = read_response(streams[index])
        times[index].append(1000 * (time.perf_counter() - started))
        if not head.startswith(b"HTTP/1.1 200") or name not in reply or b"Oslo" not in reply:
            raise SystemExit(f"port {ports[index]} did not deliver the call: {head + reply!r}")
    return [statistics.median(measured[WARM_UP:]) for measured in times]


def compare(label: str, request: Json, call: Call, as_ollama: bool, arguments: argparse.Namespace) -> None:
    reply = Reply(calls=[call])
    with scripted.in_process(lambda _: reply, as_ollama) as url:
        peer_command = [arguments.toolrails, "--ollama", url, "--port", "@PORT@"]
        with launch.tooljig(arguments.tooljig, url) as ours, launch.listen(peer_command) as peer:
            print(f"{label}, {len(json.dumps(request))} bytes, {'Ollama' if as_ollama else 'plain server'}:")
            ports = [urlsplit(url).port or 0, ours.port, peer.port]
            for burst in BURSTS:
                direct, *through = medians(ports, request, call, arguments.rounds, burst)
                report(f"ms added to {direct:.3f}, {burst} in a row", *(median - direct for median in through))
            time.sleep(1)
            report("MiB resident when idle again", mebibytes(ours, "VmRSS"), mebibytes(peer, "VmRSS"))


def report(measure: str, ours: float, peer: float) -> None:
    print(f"  {measure}: tooljig {ours:.3f}, toolrails {peer:.3f}, which is {peer / ours:.1f} times as much")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tooljig", help="a release build")
    parser.add_argument("toolrails", help="from `pip install toolrails==0.1.1`")
    parser.add_argument("requests", nargs="*", type=Path, help="Chat Completions bodies, beside the small one")
    parser.add_argument("--rounds", type=int, default=2000)
    arguments = parser.parse_args()
    requests = {"small": SMALL} | {path.name: json.loads(path.read_text()) for path in arguments.requests}
    cases = [(label, request, valid_call(request)) for label, request in requests.items()]
    cases.append(("an edit", {**SMALL, "messages": after_reads(100_000), "tools": EDIT_TOOLS}, EDIT))
    for (label, request, call), as_ollama in itertools.product(cases, [False, True]):
        compare(label, request, call, as_ollama, arguments)


if __name__ == "__main__":
    main()
