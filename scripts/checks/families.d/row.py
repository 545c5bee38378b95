"""Prints one template's row of the table. Usage: row.py BINARY SERVER_URL LABEL

A tap between tooljig and the server sees each status. To bring a retry about, it answers the draft with a faulty call.
"""

from __future__ import annotations

import json
import sys
import threading
import urllib.error
import urllib.request
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import launch
from scripted import Call, Json, Reply, openai_body

UNITS = ["celsius", "fahrenheit"]
PROPERTIES = {"city": {"type": "string", "maxLength": 30}, "unit": {"type": "string", "enum": UNITS}}
SCHEMA = {"type": "object", "properties": PROPERTIES, "required": ["city", "unit"]}
TOOL = {"type": "function", "function": {"name": "weather", "description": "Today's weather.", "parameters": SCHEMA}}
QUESTION = {"role": "user", "content": "What is the weather in Oslo?"}

# Each column's request, and the draft that the tap gives in the model's place.
COLUMNS: list[tuple[Json, Json | None]] = [
    ({"tools": [TOOL]}, None),
    ({"tools": [TOOL], "tool_choice": {"type": "function", "function": {"name": "weather"}}}, None),
    ({"tools": [TOOL]}, {"x": 1}),
    ({"tools": [TOOL]}, {"city": "Oslo", "unit": "kelvin"}),
    ({"response_format": {"type": "json_schema", "json_schema": {"name": "weather", "schema": SCHEMA}}}, None),
]


def send(url: str, body: bytes | None) -> tuple[int, str, bytes]:
    request = urllib.request.Request(url, body, {"content-type": "application/json"})
    try:
        response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, response.headers["content-type"], response.read()


@dataclass
class Tap:
    server: str
    draft: Json | None = None
    errors: list[str] = field(default_factory=list)
    # Whether the last generation had our grammar in the JSON envelope.
    used_envelope: bool = False

    def answer(self, path: str, body: bytes | None) -> tuple[int, str, bytes]:
        if body and self.draft:
            reply, self.draft = Reply(calls=[Call("weather", json.dumps(self.draft))]), None
            return 200, "application/json", json.dumps(openai_body(reply)).encode()
        status, content_type, data = send(self.server + path, body)
        if body:
            grammar = json.loads(body).get("grammar", "")
            self.used_envelope = "tool_calls" in grammar
            # Without our grammar, foreign weights may write what the template's parser refuses. tooljig then retries.
            if grammar and (status != 200 or b'data: {"error"' in data):
                self.errors.append(data[-300:].decode(errors="replace"))
        return status, content_type, data

    def listen(self) -> str:
        answer = self.answer

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                body = self.rfile.read(int(self.headers["content-length"] or 0))
                status, content_type, data = answer(self.path, body or None)
                self.send_response_only(status)
                self.send_header("content-type", content_type)
                self.end_headers()
                self.wfile.write(data)

            def do_POST(self) -> None:
                self.do_GET()

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}"


def is_valid(text: str) -> bool:
    value = json.loads(text)
    return sorted(value) == ["city", "unit"] and isinstance(value["city"], str) and value["unit"] in UNITS


def outcome(request: Json, status: int, reply: Any, tap: Tap) -> str:
    """An outcome in capitals fails the check."""
    if tap.errors:
        return "SERVER ERROR"
    if status != 200:
        return "clear failure" if reply["error"]["code"] in ("tool_call_invalid", "output_invalid") else "ERROR"
    choice = reply["choices"][0]
    if choice["finish_reason"] == "length":
        return "cut off"
    calls = [call["function"]["arguments"] for call in choice["message"].get("tool_calls") or []]
    if "response_format" in request:
        return "valid" if is_valid(choice["message"]["content"]) else "INVALID"
    if not calls:
        return "NO CALL" if "tool_choice" in request else "text"
    return "INVALID" if not all(map(is_valid, calls)) else "valid (envelope)" if tap.used_envelope else "valid"


def main() -> None:
    binary, server, label = sys.argv[1:]
    tap, cells = Tap(server), []
    with launch.tooljig(binary, tap.listen()) as proxy:
        for request, tap.draft in COLUMNS:
            tap.errors.clear()
            body = {"model": "granite", "messages": [QUESTION], "temperature": 0, "max_tokens": 200, **request}
            status, _, data = send(f"{proxy.url}/v1/chat/completions", json.dumps(body).encode())
            cells.append(outcome(request, status, json.loads(data), tap))
            if not cells[-1].startswith("valid"):
                print(f"{label}: {tap.errors or data[:1000].decode(errors='replace')}", file=sys.stderr)
    print(f"| {label} | {' | '.join(cells)} |", flush=True)
    sys.exit(any(cell.isupper() for cell in cells))


if __name__ == "__main__":
    main()
