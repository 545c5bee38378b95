#!/usr/bin/env python3
"""Measures the latency that tooljig adds, beside toolrails, in front of an Ollama that answers at once. Linux only.

Each request goes direct and through both proxies in turn, over connections that stay open, and is timed to the last
byte of the reply. What a proxy adds is its median less the direct one.
"""

from __future__ import annotations

import argparse
import itertools
import json
import socket
import socketserver
import statistics
import sys
import time
from io import BufferedIOBase
from pathlib import Path
from typing import Any

from load import running
from scripted_server import number_after

Json = dict[str, Any]

WARM_UP = 100
# One at a time, each proxy finds the processor's caches as the others left them. In a row, it finds its own.
BURSTS = [1, 20]
SMALL: Json = {
    "model": "scripted",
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


def valid_call(request: Json) -> Json:
    """To the first tool that needs only strings."""
    for tool in request["tools"]:
        schema = tool["function"]["parameters"]
        required = schema.get("required", [])
        if required and all(schema["properties"][key].get("type") == "string" for key in required):
            return {"name": tool["function"]["name"], "arguments": dict.fromkeys(required, "Oslo")}
    raise SystemExit("the request has no tool whose required arguments are all strings")


def replies(call: Json) -> dict[bytes, bytes]:
    """The whole HTTP response for each path. Each is one piece, which serves as a stream of one line too."""
    as_text = {"id": "call_1", "type": "function", "function": call | {"arguments": json.dumps(call["arguments"])}}
    message = {"role": "assistant", "content": ""}
    bodies = {
        "/v1/models": {"object": "list", "data": [{"id": "scripted"}]},
        "/api/version": {"version": "0.24.0"},
        "/api/ps": {"models": []},
        "/api/show": {"capabilities": ["completion", "tools"]},
        "/api/chat": {"message": message | {"tool_calls": [{"function": call}]}, "done": True, "eval_count": 9},
        "/v1/chat/completions": {
            "choices": [{"index": 0, "message": message | {"tool_calls": [as_text]}, "finish_reason": "tool_calls"}]
        },
    }
    head = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"
    texts = {path.encode(): json.dumps(body).encode() + b"\n" for path, body in bodies.items()}
    return {path: head % (len(text), text) for path, text in texts.items()}


def read_message(stream: BufferedIOBase) -> tuple[bytes, bytes]:
    """The head and the body of a request or a response."""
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


def serve(port: int, call: Json) -> None:
    responses = replies(call)

    class Handler(socketserver.StreamRequestHandler):
        disable_nagle_algorithm = True

        def handle(self) -> None:
            while head := read_message(self.rfile)[0]:
                self.wfile.write(responses[head.split()[1]])

    socketserver.ThreadingTCPServer(("127.0.0.1", port), Handler).serve_forever()


def medians(ports: list[int], request: Json, rounds: int, burst: int) -> list[float]:
    """In milliseconds. Each port gets `burst` requests in a row."""
    body = json.dumps(request).encode()
    data = b"POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n"
    data += b"content-length: %d\r\n\r\n%b" % (len(body), body)
    name = valid_call(request)["name"].encode()
    sockets = [socket.create_connection(("127.0.0.1", port)) for port in ports]
    streams = [connection.makefile("rb") for connection in sockets]
    times: list[list[float]] = [[] for _ in ports]
    orders = itertools.cycle(itertools.permutations(range(len(ports))))
    turns = (index for order in orders for index in order for _ in range(burst))
    for index in itertools.islice(turns, (WARM_UP + rounds) * len(ports)):
        started = time.perf_counter()
        sockets[index].sendall(data)
        head, reply = read_message(streams[index])
        times[index].append(1000 * (time.perf_counter() - started))
        if not head.startswith(b"HTTP/1.1 200") or name not in reply or b"Oslo" not in reply:
            raise SystemExit(f"port {ports[index]} did not deliver the call: {head + reply!r}")
    return [statistics.median(measured[WARM_UP:]) for measured in times]


def compare(label: str, request: Json, arguments: argparse.Namespace) -> None:
    with running(sys.executable, __file__, "--serve", "@PORT@", json.dumps(valid_call(request))) as server:
        url = f"http://127.0.0.1:{server.port}"
        with (
            running(arguments.tooljig, "--upstream", url, "--listen", "@PORT@") as ours,
            running(arguments.toolrails, "--ollama", url, "--port", "@PORT@") as peer,
        ):
            print(f"{label}, {len(json.dumps(request))} bytes:")
            for burst in BURSTS:
                direct, *through = medians([server.port, ours.port, peer.port], request, arguments.rounds, burst)
                report(f"ms added to {direct:.3f}, {burst} in a row", *(median - direct for median in through))
            time.sleep(1)
            report("MiB resident when idle again", ours.mebibytes("VmRSS"), peer.mebibytes("VmRSS"))


def report(measure: str, ours: float, peer: float) -> None:
    print(f"  {measure}: tooljig {ours:.3f}, toolrails {peer:.3f}, which is {peer / ours:.1f} times as much")


def main() -> None:
    if sys.argv[1:2] == ["--serve"]:
        return serve(int(sys.argv[2]), json.loads(sys.argv[3]))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tooljig", help="a release build")
    parser.add_argument("toolrails", help="from `pip install toolrails==0.1.1`")
    parser.add_argument("requests", nargs="*", type=Path, help="Chat Completions bodies, beside the small one")
    parser.add_argument("--rounds", type=int, default=2000)
    arguments = parser.parse_args()
    compare("small", SMALL, arguments)
    for path in arguments.requests:
        compare(path.name, json.loads(path.read_text()), arguments)


if __name__ == "__main__":
    main()
