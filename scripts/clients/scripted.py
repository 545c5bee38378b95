"""A Chat Completions server on loopback that plays a model with one fixed mistake."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]

MODEL = "local-model"
REASONING = "A tool can tell."
ANSWER = "The errand is done."
USAGE = {"prompt_tokens": 90, "completion_tokens": 9, "total_tokens": 99}


@dataclass
class Script:
    """Makes this call, however often it is asked, until a tool result comes. Then it says ANSWER."""

    name: str
    arguments: str
    finish_reason: str = "tool_calls"
    # Seconds of silence before the call's reply starts, and again in the middle of its arguments.
    stall: float = 0
    # The requests that began a turn. One that only asks again under a constraint is not among them.
    drafts: list[Json] = field(default_factory=list)

    def results(self) -> list[str]:
        """The tool results in the latest history."""
        messages = self.drafts[-1]["messages"] if self.drafts else []
        return [json.dumps(message["content"]) for message in messages if message["role"] == "tool"]

    def reply(self, request: Json) -> tuple[Json, str]:
        """The message and the finish reason."""
        tools = request.get("tools", [])
        # Agents make side requests with fewer tools: opencode for a title, Qwen Code for its memories.
        if not tools or (self.drafts and len(tools) < len(self.drafts[0]["tools"])):
            return {"content": "Nothing to add."}, "stop"
        if "response_format" not in request:
            self.drafts.append(request)
        if any(message["role"] == "tool" for message in request["messages"]):
            return {"content": ANSWER}, "stop"
        function = {"name": self.name, "arguments": self.arguments}
        calls = [{"id": "call_0", "type": "function", "function": function}]
        return {"reasoning_content": REASONING, "tool_calls": calls}, self.finish_reason


def sloppy_call(name: str, arguments: Json, stall: float = 0) -> Script:
    """A call that no client runs as it is: a prefix on the name, and a Python literal with its numbers quoted."""
    quoted = {key: str(value) for key, value in arguments.items()}
    return Script(f"functions.{name}", repr(quoted), stall=stall)


def halves(text: str) -> list[str]:
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def deltas(message: Json, stall: float) -> Iterator[Json]:
    yield {"role": "assistant"}
    for key in ("reasoning_content", "content"):
        for piece in halves(message[key]) if key in message else []:
            yield {key: piece}
    for index, call in enumerate(message.get("tool_calls", [])):
        start, rest = halves(call["function"]["arguments"])
        yield {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": start}}]}
        time.sleep(stall)
        yield {"tool_calls": [{"index": index, "function": {"arguments": rest}}]}


class Server(ThreadingHTTPServer):
    script: Script


class Handler(BaseHTTPRequestHandler):
    server: Server

    def log_message(self, format: str, *args: object) -> None:
        pass

    def begin(self, content_type: str) -> None:
        self.send_response(200)
        self.send_header("content-type", content_type)
        self.end_headers()

    def send_json(self, body: Json) -> None:
        self.begin("application/json")
        self.wfile.write(json.dumps(body).encode())

    def send_chunk(self, chunk: Json) -> None:
        head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": MODEL}
        self.wfile.write(f"data: {json.dumps(head | chunk)}\n\n".encode())

    def do_GET(self) -> None:
        if self.path != "/v1/models":
            return self.send_error(404)
        self.send_json({"object": "list", "data": [{"id": MODEL, "object": "model", "owned_by": "script"}]})

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path != "/v1/chat/completions":
            return self.send_error(404)
        message, finish_reason = self.server.script.reply(request)
        stall = self.server.script.stall if "tool_calls" in message else 0
        time.sleep(stall)
        # The proxy hangs up when its own client does.
        with suppress(ConnectionError):
            if request.get("stream"):
                self.stream(message, finish_reason, stall)
            else:
                choice = {"index": 0, "message": {"role": "assistant"} | message, "finish_reason": finish_reason}
                head = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": MODEL}
                self.send_json(head | {"choices": [choice], "usage": USAGE})

    def stream(self, message: Json, finish_reason: str, stall: float) -> None:
        self.begin("text/event-stream")
        for delta in deltas(message, stall):
            self.send_chunk({"choices": [{"index": 0, "delta": delta, "finish_reason": None}]})
        self.send_chunk({"choices": [{"index": 0, "delta": {}, "finish_reason": finish_reason}]})
        self.send_chunk({"choices": [], "usage": USAGE})
        self.wfile.write(b"data: [DONE]\n\n")


@contextmanager
def serve(script: Script) -> Iterator[str]:
    """Yields the server's URL."""
    with Server(("127.0.0.1", 0), Handler) as server:
        server.script = script
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
