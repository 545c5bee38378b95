#!/usr/bin/env python3
"""Doubles each dimension of a schema, a request and a reply, and shows how the processor time grows. Linux only.

Each size has schemas of its own, so nothing comes from the cache. It fails if a doubling costs over 2.5 times as much
in a dimension that the manual does not name.
"""

from __future__ import annotations

import argparse
import itertools
import json
import statistics
import sys
import time
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "lib"))

import launch
import scripted
from conversation import EDIT, EDIT_TOOLS, after_reads
from resources import cpu_seconds
from scripted import Call, Json, Reply

MAX_RATIO = 2.5
# Each figure is the median of so many. A round has all four sizes, so that a slow spell of the machine hits them alike.
ROUNDS = 9
SETTLE_SECONDS = 0.025
TEXT: Json = {"type": "string"}
HELLO: list[Json] = [{"role": "user", "content": "Go on."}]
NO_ARGUMENTS = Call("t0", "{}")


@dataclass
class Turn:
    # The properties of each tool. They are called t0, t1 and so on.
    tools: list[Json] = field(default_factory=lambda: [{}])
    messages: list[Json] = field(default_factory=lambda: HELLO)
    reply: Reply = field(default_factory=lambda: Reply(calls=[NO_ARGUMENTS]))
    fields: Json = field(default_factory=dict)


def an_object(properties: Json) -> Json:
    return {"type": "object", "properties": properties}


def nested(depth: int) -> Json:
    return {"name": TEXT, "child": an_object(nested(depth - 1))} if depth else {}


def union(size: int, key: Callable[[int], str], **more: object) -> Turn:
    branches = [an_object({"kind": {"const": n}, key(n): TEXT}) | {"required": ["kind"], **more} for n in range(size)]
    return Turn([{"action": {"oneOf": branches}}])


def untagged(size: int) -> Turn:
    branches = [an_object({f"key{n}": TEXT}) | {"required": [f"key{n}"]} for n in range(size)]
    return Turn([{"action": {"oneOf": branches}}])


def many_tools(count: int) -> list[Json]:
    return [{f"path{n}": TEXT, "mode": {"enum": ["a", "b"]}} for n in range(count)]


def calling(schema: Json, *values: object) -> Turn:
    return Turn([{"value": schema}], reply=Reply(calls=[Call("t0", json.dumps({"value": it})) for it in values]))


def forced(count: int) -> Turn:
    envelope = scripted.constrained_reply("t0", {})
    return Turn(many_tools(count), reply=envelope, fields={"tool_choice": "required"})


def editing(size: int, call: Call) -> Turn:
    return Turn([{}], after_reads(size), Reply(calls=[call]), {"tools": EDIT_TOOLS})


def one_file(lines: int, edited: int, earlier: int = 0) -> Turn:
    """A file is read, `earlier` edits of it succeed, and one call has `edited` more, each wrongly indented."""
    calls: list[tuple[str, Json, str]] = [
        ("read", {}, "".join(f"    limit_{n} = compute(table, {n})\n" for n in range(lines)))
    ]
    calls += [("edit", {"old_string": f", {n})", "new_string": f", -{n})"}, "Edited.") for n in range(earlier)]
    messages = list(HELLO)
    for n, (name, arguments, result) in enumerate(calls):
        call = scripted.wire_call(n, name, json.dumps({"path": "a.py", **arguments}))
        messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    edits = [{"old": f"\tlimit_{n} =", "new": f"\tcap_{n} ="} for n in range(edited)]
    reply = Reply(calls=[Call("t0", json.dumps({"path": "a.py", "edits": edits}))])
    return Turn([{"path": TEXT, "edits": {"type": "array"}}], messages, reply)


NUMBERS: Json = {"type": "array", "items": {"type": "integer"}}
MARKUP = "<div>{x}[y]</div>\nsome words\n"
# The smallest size, which is doubled three times, and the turn of a size.
DIMENSIONS: dict[str, tuple[int, Callable[[int], Turn]]] = {
    "keys of an object": (250, lambda n: Turn([{f"key{k}": TEXT for k in range(n)}])),
    "members of an enum": (1000, lambda n: Turn([{"choice": {"enum": [f"member{k}" for k in range(n)]}}])),
    "constants in a union": (250, lambda n: Turn([{"choice": {"oneOf": [{"const": f"c{k}"} for k in range(n)]}}])),
    "levels of nesting": (5, lambda n: Turn([nested(n)])),
    "branches with the same keys": (50, lambda n: union(n, lambda _: "value")),
    "closed branches": (50, lambda n: union(n, lambda k: f"value{k}", additionalProperties=False)),
    "open branches with keys of their own": (50, lambda n: union(n, lambda k: f"value{k}")),
    "branches with no tag": (12, untagged),
    "tools": (125, lambda n: Turn(many_tools(n))),
    "tools of a forced call": (125, forced),
    "bytes of a conversation": (125_000, lambda n: editing(n, Call("read", '{"path": "next.py"}'))),
    "bytes of a conversation with an edit": (250_000, lambda n: editing(n, EDIT)),
    "lines of a file with a repaired edit": (6000, lambda n: one_file(n, 1)),
    "earlier edits of a file": (200, lambda n: one_file(n, 1, n)),
    "repaired edits in one call": (200, lambda n: one_file(n, n)),
    "lines of text, with 500 tools": (2000, lambda n: Turn(many_tools(500), reply=Reply(MARKUP * (n // 2)))),
    "streamed words": (2000, lambda n: Turn(reply=Reply("word " * n), fields={"stream": True})),
    "bytes of an argument": (125_000, lambda n: calling(TEXT, "line\n" * (n // 5))),
    "items that need repair": (500, lambda n: calling(NUMBERS, [str(k) for k in range(n)])),
    "calls": (100, lambda n: calling({"type": "integer"}, *range(n))),
}
# See "Growth" in docs/benchmarks.md.
NAMED = {"branches with no tag"}


def body(turn: Turn, salt: int) -> bytes:
    schemas = (an_object(properties) | {"title": str(salt)} for properties in turn.tools)
    tools = [{"type": "function", "function": {"name": f"t{n}", "parameters": it}} for n, it in enumerate(schemas)]
    return json.dumps({"model": scripted.MODEL, "messages": turn.messages, "tools": tools, **turn.fields}).encode()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="a release build of tooljig")
    parser.add_argument("--backend", default="llama.cpp", help="whose constraints to compile (default: llama.cpp)")
    parser.add_argument(
        "--only", default="", metavar="WORD", help="measure only the dimensions with this in their name"
    )
    options = parser.parse_args()
    salts, turn, passed = itertools.count(), Turn(), True
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def cost(proxy: launch.Server, measured: Turn) -> float:
        nonlocal turn
        turn = measured
        request, before = body(turn, next(salts)), cpu_seconds(proxy)
        reply = opener.open(f"{proxy.url}/v1/chat/completions", request).read()
        if (b'"tool_calls"' in reply) != bool(turn.reply.calls or "tool_choice" in turn.fields):
            raise SystemExit(f"an unexpected reply: {reply[:500]!r}")
        # The clock counts a thread's latest work only once that thread has stopped running.
        time.sleep(SETTLE_SECONDS)
        return 1000 * (cpu_seconds(proxy) - before)

    with scripted.in_thread(lambda _: turn.reply) as upstream:
        for name, (smallest, make) in DIMENSIONS.items():
            if options.only not in name:
                continue
            turns = [make(smallest << doublings) for doublings in range(4)]
            with launch.tooljig(options.binary, upstream, "--backend", options.backend) as proxy:
                rounds = [[cost(proxy, each) for each in turns] for _ in range(ROUNDS)]
            costs = [statistics.median(sizes) for sizes in zip(*rounds)]
            ratios = [statistics.median(sizes[step + 1] / sizes[step] for sizes in rounds) for step in range(3)]
            steps = ", ".join(f"{ratio:.1f}" for ratio in ratios)
            print(f"{smallest:,} to {smallest << 3:,} {name}: {costs[0]:.1f} to {costs[-1]:.1f} ms, by {steps}")
            passed &= max(ratios) <= MAX_RATIO or name in NAMED
    print("Passed." if passed else "FAILED")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
