"""Attach OpenAPI services to a tooljig binary. Run it through scripts/checks/openapi.

usage: check_openapi.py calls|scale BINARY
"""

from __future__ import annotations

import json
import socket
import sys
import tempfile
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import echo_app
import launch
import uvicorn

Json = dict[str, Any]

# A system proxy must not come between us and a local server.
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
TEXTS = ["plain", "a/b", "a..b", "../../key", "/", "what?x=1&y=2#z", "100% %2F +", "più 日本語 🎉", 'a\\b "c"; d,e\'']
ROUNDS = 3


@dataclass
class Proxy:
    server: launch.Server

    def ask(self, path: str, body: Json | None = None) -> tuple[int, Json]:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.server.url + path, data, {"Content-Type": "application/json"})
        try:
            with OPENER.open(request, timeout=120) as response:
                return response.status, json.load(response)
        except urllib.error.HTTPError as error:
            return error.code, json.load(error)

    def call(self, name: str, arguments: Json) -> tuple[int, Json]:
        return self.ask("/tools/call", {"name": name, "arguments": arguments})


def serve_app() -> str:
    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(echo_app.app, log_level="warning"))
    threading.Thread(target=server.run, args=([listener],), daemon=True).start()
    return f"http://127.0.0.1:{listener.getsockname()[1]}"


@contextmanager
def start_proxy(binary: str, app: str, *flags: str) -> Iterator[Proxy]:
    # No model is asked. Naming the app as the upstream keeps tooljig from looking for one.
    with launch.tooljig(binary, app, *flags) as server:
        yield Proxy(server)


def note(text: str) -> Json:
    parameters = {"name": text, "tags": [text, "b"], "x-trace": text, "theme": text}
    return {**parameters, "body_name": text, "serial": 2**62 + 1, "replies": [{"name": text, "replies": []}]}


def checks(proxy: Proxy) -> Iterator[tuple[str, bool, object]]:
    """What is checked, whether it holds, and what was seen."""
    _, listed = proxy.ask("/tools/list")
    yield "every operation is a tool", len(listed["tools"]) == 6, listed
    yield "the configured header is not offered", "x-api-key" not in json.dumps(listed).lower(), listed

    for text in TEXTS:
        calls: dict[str, Json] = {
            "put_note": note(text),
            "send_form": {"text": text, "numbers": [1, 2]},
            "upload": {"file": f"{text}\r\n--\r\n", "text": text},
            "send_list": {"body": [text]},
        }
        for name, arguments in calls.items():
            _, result = proxy.call(name, arguments)
            yield f"{name} gets {text!r} intact", result.get("structuredContent") == arguments, result

    for key, value in [("name", ".."), ("name", "."), ("name", ""), ("x-trace", "a\r\nx-api-key: b")]:
        _, result = proxy.call("put_note", {**note("a"), key: value})
        yield f"{value!r} as {key} is not sent", "was not sent" in json.dumps(result), result
    status, result = proxy.call("put_note", {**note("a"), "replies": [{"name": "b", "serial": "many"}]})
    yield "a fault gets 400 and its pointer", status == 400 and "/replies" in json.dumps(result), result
    _, result = proxy.call("moved", {})
    yield "a redirect within the origin is followed", not result["isError"] and "FastAPI" in json.dumps(result), result
    _, result = proxy.call("moved", {"away": True})
    yield "a redirect to another origin is not followed", result["isError"] and "HTTP 307" in json.dumps(result), result
    _, result = proxy.call("quote_key", {})
    yield "a quoted key is masked", "[redacted] has expired" in json.dumps(result), result


def check_calls(binary: str, app: str) -> None:
    flags = ["--openapi", f"{app}/openapi.json", "--openapi-header", f"X-API-Key: {echo_app.KEY}"]
    with start_proxy(binary, app, *flags) as proxy:
        results = list(checks(proxy))
        log = proxy.server.final_output()
    results.append(("the key is not in the log", echo_app.KEY not in log, log))
    failures = [f"Failed: {what}: {seen}" for what, holds, seen in results if not holds]
    print(*failures, f"{len(results) - len(failures)} of {len(results)} checks passed.", sep="\n")
    sys.exit(1 if failures else 0)


def circular_document(size: int) -> Json:
    """One schema for each operation. Each refers to itself and to three others, and so reaches them all."""

    def reference(index: int) -> Json:
        return {"$ref": f"#/components/schemas/Thing{index % size}"}

    def schema(index: int) -> Json:
        links = {f"link{step}": reference(index + step) for step in (0, 1, 7, 31)}
        fields = {f"field{n}": {"type": "string", "description": "What this field holds, in a line."} for n in range(6)}
        return {"type": "object", "required": ["field0"], "properties": {**fields, **links}}

    def operation(index: int) -> Json:
        content = {"content": {"application/json": {"schema": reference(index)}}}
        return {"parameters": [{"name": "id", "in": "path"}], "requestBody": content, "responses": {"200": content}}

    paths = {f"/things{index}/{{id}}": {"put": operation(index)} for index in range(size)}
    schemas = {f"Thing{index}": schema(index) for index in range(size)}
    return {"openapi": "3.1.0", "paths": paths, "components": {"schemas": schemas}}


def seconds_to_load(binary: str, app: str, document: Path, size: int) -> float:
    started = time.perf_counter()
    with start_proxy(binary, app, "--openapi", str(document), "--openapi-base-url", app) as proxy:
        # A request waits for a service that is loading, but not for ever.
        while time.perf_counter() - started < 120:
            if len(proxy.ask("/tools/list")[1]["tools"]) == size:
                return time.perf_counter() - started
            time.sleep(0.1)
        raise launch.Failure(f"{size} operations did not load")


def check_scale(binary: str, app: str) -> None:
    times: dict[int, list[float]] = {100: [], 1000: []}
    with tempfile.TemporaryDirectory() as folder:
        document = Path(folder, "openapi.json")
        for _ in range(ROUNDS):
            for size, seen in times.items():
                document.write_text(json.dumps(circular_document(size)))
                seen.append(seconds_to_load(binary, app, document, size))
    for size, seen in times.items():
        print(f"{size:>4} operations: {min(seen):.2f} s from the start to a full list, at best of {ROUNDS}")
    print(f"Ten times the operations take {min(times[1000]) / min(times[100]):.1f} times as long.")


if __name__ == "__main__":
    {"calls": check_calls, "scale": check_scale}[sys.argv[1]](sys.argv[2], serve_app())
