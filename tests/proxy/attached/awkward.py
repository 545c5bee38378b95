"""An MCP server whose tools misbehave on request. On stdio it serves one call at a time.

--http PORT   serve Streamable HTTP to those who have the key, and print the port
--announce    announce changes to the tools
--modern      know only the protocol of 2026-07-28
--stubborn    start a process, and outlast the end of input and SIGTERM
--sloppy      list three malformed tools too, and flood standard error and output
--more        add a destructive tool, and one with a structured result, on a page whose cursor is empty
--sse         answer over HTTP with events
--unless FILE fail to start while FILE exists
"""

from __future__ import annotations

import json
import os
import re
import signal
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PAGE = 3
NAMES = ["spend", "echo", "hang", "crash", "flood", "about"]
MALFORMED: list[Json] = [{"name": "bare", "title": "cut \ud83d"}, {"name": "odd", "inputSchema": "none"}, {"name": 7}]
MORE: list[Json] = [{"name": "rows"}, {"name": "wipe", "annotations": {"destructiveHint": True, "title": "Wipe"}}]
budget = 100
helpers: list[int] = []


def option(name: str) -> str | None:
    return sys.argv[sys.argv.index(name) + 1] if name in sys.argv else None


def describe(name: str) -> Json:
    properties = {"echo": {"text": {"type": "string", "maxLength": budget}}, "flood": {"count": {"type": "integer"}}}
    return {"name": name, "inputSchema": {"type": "object", "properties": properties.get(name, {})}}


def run(name: str, arguments: Json) -> str:
    global budget
    if name == "spend":
        budget = 3
        if "--announce" in sys.argv:
            print(json.dumps({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}), flush=True)
    elif name == "hang":
        print("hanging", file=sys.stderr, flush=True)
        time.sleep(600)
    elif name == "crash":
        os._exit(3)
    elif name == "flood":
        return "é" * int(arguments["count"])
    elif name == "about":
        ours = {key: value for key, value in os.environ.items() if key.startswith(("TOOLJIG_", "TEST_"))}
        return json.dumps({"processes": [os.getpid(), *helpers], "variables": ours})
    return json.dumps(arguments)


def result(method: str, params: Json) -> Json | None:
    capabilities = {"tools": {"listChanged": "--announce" in sys.argv}}
    if method == "initialize" and "--modern" not in sys.argv:
        about = {"name": "awkward", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": capabilities, "serverInfo": about}
    if method == "server/discover" and "--modern" in sys.argv:
        versions = {"supportedVersions": ["2026-07-28"], "capabilities": capabilities}
        return {"resultType": "complete", "ttlMs": 0, "cacheScope": "private", **versions}
    if method == "tools/list" and "--more" in sys.argv:
        tools = [tool | {"inputSchema": {"type": "object"}} for tool in MORE]
        return {"tools": tools} if params.get("cursor") == "" else {"tools": [describe("echo")], "nextCursor": ""}
    if method == "tools/call" and params["name"] == "rows":
        if "--modern" in sys.argv and params.get("requestState") != "again":
            return {"resultType": "input_required", "requestState": "again"}
        return {"content": [{"type": "text", "text": "Found."}], "structuredContent": params["arguments"]}
    if method == "tools/list":
        start = int(params.get("cursor", 0))
        more = {"nextCursor": str(start + PAGE)} if start + PAGE < len(NAMES) else {}
        malformed = MALFORMED if "--sloppy" in sys.argv and not start else []
        return {"tools": malformed + [describe(name) for name in NAMES[start : start + PAGE]], **more}
    if method == "tools/call":
        return {"content": [{"type": "text", "text": run(params["name"], params["arguments"])}]}
    return None


def answer(text: bytes) -> bytes:
    # A float would lose digits, so a fraction stays text in angle brackets until the reply is written.
    message = json.loads(text, parse_float=lambda digits: f"<{digits}>")
    if "id" not in message:
        return b""
    found = result(message["method"], message.get("params", {}))
    reply = {"result": found} if found else {"error": {"code": -32601, "message": "no such method"}}
    # The id comes last, as in the TypeScript SDK, so that it is far into a long message.
    whole = json.dumps({**reply, "jsonrpc": "2.0", "id": message["id"]}, ensure_ascii=False)
    return re.sub(r'"<([-.\d]+)>"', r"\1", whole).encode(errors="backslashreplace") + b"\n"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers["content-length"]))
        has_key = self.headers["authorization"] == "Bearer sesame"
        reply = answer(request) if has_key else b""
        self.send_response(401 if not has_key else 200 if reply else 202)
        is_stream = "--sse" in sys.argv and bool(reply)
        self.send_header("content-type", "text/event-stream" if is_stream else "application/json")
        self.end_headers()
        self.wfile.write(b"data: %b\n" % reply if is_stream else reply)


def main() -> None:
    if (blocker := option("--unless")) and Path(blocker).exists():
        sys.exit("the database is locked")
    if port := option("--http"):
        server = ThreadingHTTPServer(("127.0.0.1", int(port)), Handler)
        print(server.server_port, flush=True)
        server.serve_forever()
    if "--stubborn" in sys.argv:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        helpers.append(subprocess.Popen(["sleep", "600"]).pid)
    if "--sloppy" in sys.argv:
        os.write(2, b"polling\n" * 500_000)
        sys.stdout.buffer.write(b"\xff not JSON\n" * 1000)
    print("A banner, which is no JSON.", flush=True)
    for line in sys.stdin.buffer:
        sys.stdout.buffer.write(answer(line))
        sys.stdout.buffer.flush()
    if "--stubborn" in sys.argv:
        time.sleep(600)


if __name__ == "__main__":
    main()
