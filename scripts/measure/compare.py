"""Send the same requests to a model server direct and through tooljig, and print the results side by side.

usage: compare.py model SERVER NAME        print NAME, or the server's first chat model if NAME is empty
       compare.py run SERVER PROXY MODEL   fail if the proxy delivers a call that does not fit, or no call at all

The calls are checked here, independently of tooljig, for the few keywords that these schemas use.
"""

from __future__ import annotations

import itertools
import json
import re
import shutil
import sys
import textwrap
import urllib.error
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

TYPES = {"object": dict, "string": str}
# A system proxy must not come between us and a local server.
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass
class Result:
    lines: list[str]
    verdict: str
    fits: bool = False
    has_bad_call: bool = False


def violations(value: Any, schema: Json, pointer: str = "") -> Iterator[str]:
    place = pointer or "the arguments"
    if not isinstance(value, TYPES[schema["type"]]):
        yield f"{place} must be of type {schema['type']}"
        return
    if "enum" in schema and value not in schema["enum"]:
        yield f"{place} must be one of {', '.join(schema['enum'])}"
    if "pattern" in schema and not re.search(schema["pattern"], value):
        yield f"{place} must match {schema['pattern']}"
    if isinstance(value, dict):
        yield from (f"{pointer}/{key} is missing" for key in schema.get("required", []) if key not in value)
        for key, member in value.items():
            if key in schema["properties"]:
                yield from violations(member, schema["properties"][key], f"{pointer}/{key}")
            else:
                yield f"{pointer}/{key} is not a key of this tool"


def fault(call: Json, request: Json) -> str | None:
    schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in request["tools"]}
    choice = request.get("tool_choice")
    if call["name"] not in ([choice["function"]["name"]] if isinstance(choice, dict) else schemas):
        return f"{call['name']} is not a tool that the request allows"
    try:
        return next(violations(json.loads(call["arguments"]), schemas[call["name"]]), None)
    except ValueError:
        return "the arguments are not JSON"


def judge(message: Json, request: Json) -> Result:
    calls = [call["function"] for call in message.get("tool_calls") or []]
    if not calls:
        return Result([shorten(message.get("content") or "(an empty reply)")], "NO CALL")
    lines = [shorten(f"{call['name']}({call['arguments']})") for call in calls]
    faults = [found for call in calls if (found := fault(call, request))]
    if faults:
        return Result(lines, f"DOES NOT FIT: {faults[0]}", has_bad_call=True)
    return Result(lines, "fits the schema", fits=True)


def shorten(text: str) -> str:
    return textwrap.shorten(text, 240)


def fetch(server: str, path: str, body: Json | None = None) -> Any:
    root = (server if "://" in server else f"http://{server}").rstrip("/").removesuffix("/v1")
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(f"{root}/v1/{path}", data, {"content-type": "application/json"})
    with OPENER.open(request, timeout=600) as response:
        return json.load(response)


def ask(server: str, request: Json) -> Result:
    try:
        return judge(fetch(server, "chat/completions", request)["choices"][0]["message"], request)
    except urllib.error.HTTPError as error:
        return Result([shorten(error.read().decode(errors="replace"))], f"FAILED: HTTP {error.code}")


def print_columns(left: list[str], right: list[str]) -> None:
    width = max(30, min(shutil.get_terminal_size((110, 0)).columns, 140) // 2 - 3)
    wrapped = ([row for line in lines for row in textwrap.wrap(line, width)] for lines in (left, right))
    for direct, proxied in itertools.zip_longest(*wrapped, fillvalue=""):
        print(f"  {direct:{width}} | {proxied}".rstrip(), flush=True)


def run(server: str, proxy: str, model: str) -> None:
    cases = json.loads((Path(__file__).parents[1] / "demo/requests.json").read_text())
    print(f"\n{model} at {server}, temperature 0\n")
    print_columns(["DIRECT"], ["THROUGH TOOLJIG"])
    results = []
    for case in cases:
        request = case["request"] | {"model": model, "temperature": 0, "max_tokens": 1024}
        print(f'\n{case["title"]}: "{request["messages"][-1]["content"]}"', flush=True)
        direct, proxied = ask(server, request), ask(proxy, request)
        print_columns(direct.lines, proxied.lines)
        print_columns([f"-> {direct.verdict}"], [f"-> {proxied.verdict}"])
        results.append((direct, proxied))
    fit_direct, fit_proxied = (sum(result.fits for result in side) for side in zip(*results))
    print(f"\nCalls that fit: {fit_direct} of {len(cases)} direct, {fit_proxied} of {len(cases)} through tooljig.")
    if not fit_proxied or any(proxied.has_bad_call for _, proxied in results):
        sys.exit("tooljig delivered a call that does not fit, or none at all.")


def choose_model(server: str, name: str) -> str:
    names: list[str] = [model["id"] for model in fetch(server, "models")["data"] or []]
    chosen = name or next((name for name in names if "embed" not in name), "")
    return chosen or sys.exit(f"{server} lists no chat model. Name one with --model, or use --start.")


def main(arguments: list[str]) -> None:
    try:
        if len(arguments) == 3 and arguments[0] == "model":
            print(choose_model(*arguments[1:]))
        elif len(arguments) == 4 and arguments[0] == "run":
            run(*arguments[1:])
        else:
            sys.exit(__doc__)
    except (OSError, ValueError, KeyError) as error:
        sys.exit(f"No usable answer from {arguments[1]}: {error}")


if __name__ == "__main__":
    main(sys.argv[1:])
