#!/usr/bin/env python3
"""Send the same requests to a model server direct and through tooljig, and print the results side by side.

usage: compare.py model SERVER NAME                print NAME, or the server's first chat model if NAME is empty
       compare.py run SERVER PROXY MODEL [FILE]    run the cases in FILE (default: scripts/demo/requests.json)

A case has a `title`, a `request`, and one of these:

  calls   the calls that are right. The reply must make exactly one of them.
  stop    for a request that no valid call can express: `why`, and a pattern `names_limit`. The reply must make no call,
          and its explanation must match the pattern.

A call that is only valid is never right. Calls are validated here, independently of tooljig, for the few keywords that
these schemas use. `run` fails if tooljig delivers an invalid call, or gets nothing right.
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
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path
from typing import Any

Json = dict[str, Any]

CASES = Path(__file__).resolve().parents[1] / "demo/requests.json"
TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "boolean": (bool,),
    "integer": (int, float),
    "number": (int, float),
}
# A system proxy must not come between us and a local server.
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Grade(Enum):
    RIGHT = "RIGHT"
    # The tool would run it, and nobody would know.
    WRONG = "VALID BUT WRONG"
    INVALID = "INVALID"
    NO_CALL = "NO CALL"
    FAILED = "FAILED"


@dataclass
class Result:
    grade: Grade
    lines: list[str]
    reason: str = ""

    @property
    def verdict(self) -> str:
        return f"{self.grade.value}: {self.reason}" if self.reason else self.grade.value


def violations(value: Any, schema: Json, pointer: str = "") -> Iterator[str]:
    place = pointer or "the arguments"
    if type(value) not in TYPES[schema["type"]] or (schema["type"] == "integer" and value % 1):
        yield f"{place} must be of type {schema['type']}"
        return
    if "enum" in schema and value not in schema["enum"]:
        yield f"{place} must be one of {', '.join(map(str, schema['enum']))}"
    if "pattern" in schema and not re.search(schema["pattern"], value):
        yield f"{place} must match {schema['pattern']}"
    size = len(value) if isinstance(value, (str, list)) else value
    for keyword in schema.keys() & {"minimum", "minLength", "minItems"}:
        if size < schema[keyword]:
            yield f"{place} breaks {keyword} {schema[keyword]}"
    for keyword in schema.keys() & {"maximum", "maxLength", "maxItems"}:
        if size > schema[keyword]:
            yield f"{place} breaks {keyword} {schema[keyword]}"
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from violations(item, schema["items"], f"{pointer}/{index}")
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


def judge_calls(calls: list[Json], case: Json) -> Result:
    lines = [shorten(f"{call['name']}({call['arguments']})") for call in calls]
    faults = [found for call in calls if (found := fault(call, case["request"]))]
    if faults:
        return Result(Grade.INVALID, lines, faults[0])
    parsed = [{"name": call["name"], "arguments": json.loads(call["arguments"])} for call in calls]
    is_right = len(parsed) == 1 and parsed[0] in case.get("calls", [])
    return Result(Grade.RIGHT if is_right else Grade.WRONG, lines)


def judge_text(text: str, case: Json) -> Result:
    lines = [shorten(text) or "(an empty reply)"]
    if "stop" not in case:
        return Result(Grade.NO_CALL, lines)
    if re.search(case["stop"]["names_limit"], text, re.IGNORECASE):
        return Result(Grade.RIGHT, lines, "no call, and the limit is named")
    return Result(Grade.NO_CALL, lines, "the limit is not named")


def judge_error(status: int, body: str, case: Json) -> Result:
    """tooljig's `tool_call_invalid` is how it explains a missing call. Any other error is a failure."""
    with suppress(ValueError, KeyError, TypeError):
        error = json.loads(body)["error"]
        if error["code"] == "tool_call_invalid":
            result = judge_text(error["message"], case)
            return replace(result, lines=[f"HTTP {status}:", *result.lines])
    return Result(Grade.FAILED, [shorten(body)], f"HTTP {status}")


def outcome(direct: Grade, proxied: Grade, case: Json) -> str:
    """Only a right reply wins. Losing a right reply is a loss, and so is a wrong call where there was none."""
    if direct is proxied:
        return "tie"
    if proxied is Grade.RIGHT:
        # A refusal that the pattern misses may still be a good one, so the doubt goes against tooljig.
        return "tie" if "stop" in case and direct is Grade.NO_CALL else "win"
    return "loss" if direct is Grade.RIGHT or proxied is Grade.WRONG else "tie"


def expectation(case: Json) -> str:
    if "stop" in case:
        return f"no call, and an explanation: {case['stop']['why']}"
    return " or ".join(f"{call['name']}({json.dumps(call['arguments'])})" for call in case["calls"])


def shorten(text: str) -> str:
    return textwrap.shorten(text, 320)


def fetch(server: str, path: str, body: Json | None = None) -> Any:
    root = (server if "://" in server else f"http://{server}").rstrip("/").removesuffix("/v1")
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(f"{root}/v1/{path}", data, {"content-type": "application/json"})
    with OPENER.open(request, timeout=600) as response:
        return json.load(response)


def ask(server: str, model: str, case: Json) -> Result:
    request = case["request"] | {"model": model, "temperature": 0, "max_tokens": 1024}
    try:
        message = fetch(server, "chat/completions", request)["choices"][0]["message"]
    except urllib.error.HTTPError as error:
        return judge_error(error.code, error.read().decode(errors="replace"), case)
    calls = [call["function"] for call in message.get("tool_calls") or []]
    return judge_calls(calls, case) if calls else judge_text(message.get("content") or "", case)


def print_columns(left: list[str], right: list[str]) -> None:
    width = max(30, min(shutil.get_terminal_size((110, 0)).columns, 140) // 2 - 3)
    wrapped = ([row for line in lines for row in textwrap.wrap(line, width)] for lines in (left, right))
    for direct, proxied in itertools.zip_longest(*wrapped, fillvalue=""):
        print(f"  {direct:{width}} | {proxied}".rstrip(), flush=True)


def run(server: str, proxy: str, model: str, file: str = str(CASES)) -> None:
    cases = json.loads(Path(file).read_text())
    print(f"\n{model} at {server}, temperature 0\n")
    print_columns(["DIRECT"], ["THROUGH TOOLJIG"])
    directs: Counter[Grade] = Counter()
    proxieds: Counter[Grade] = Counter()
    outcomes: Counter[str] = Counter()
    for case in cases:
        print(f'\n{case["title"]}: "{case["request"]["messages"][-1]["content"]}"')
        print(f"Right would be {expectation(case)}", flush=True)
        direct, proxied = ask(server, model, case), ask(proxy, model, case)
        print_columns(direct.lines, proxied.lines)
        print_columns([f"-> {direct.verdict}"], [f"-> {proxied.verdict}"])
        result = outcome(direct.grade, proxied.grade, case)
        print(f"  A {result}{'' if result == 'tie' else ' for tooljig'}.")
        directs[direct.grade] += 1
        proxieds[proxied.grade] += 1
        outcomes[result] += 1

    print(f"\n{f'Of {len(cases)} requests':18}{'direct':>8}{'tooljig':>9}")
    for grade in Grade:
        print(f"{grade.value.lower():18}{directs[grade]:8}{proxieds[grade]:9}")
    print(f"\nFor tooljig: wins {outcomes['win']}, ties {outcomes['tie']}, losses {outcomes['loss']}.")
    if file == str(CASES):
        print("These requests were chosen to show faults. `tooljig bench` measures how often they occur.")
    if proxieds[Grade.INVALID] or not proxieds[Grade.RIGHT]:
        sys.exit("tooljig delivered an invalid call, or got nothing right.")


def choose_model(server: str, name: str) -> str:
    names: list[str] = [model["id"] for model in fetch(server, "models")["data"] or []]
    chosen = name or next((name for name in names if "embed" not in name), "")
    return chosen or sys.exit(f"{server} lists no chat model. Name one with --model, or use --start.")


def main(arguments: list[str]) -> None:
    try:
        if len(arguments) == 3 and arguments[0] == "model":
            print(choose_model(*arguments[1:]))
        elif len(arguments) in (4, 5) and arguments[0] == "run":
            run(*arguments[1:])
        elif arguments in (["-h"], ["--help"]):
            print(__doc__)
        else:
            sys.exit(__doc__)
    except (OSError, ValueError, KeyError) as error:
        sys.exit(f"No usable answer from {arguments[1]}: {error}")


if __name__ == "__main__":
    main(sys.argv[1:])
