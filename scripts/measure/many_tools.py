#!/usr/bin/env python3
"""Shows the processor time of a conversation's first and tenth request with 100, 500 and 4,000 tools. Linux only.

Each is measured with the tools shortened, and with all of them sent whole. The first request compiles every schema.
"""

from __future__ import annotations

import argparse
import json
import statistics
import sys
import time
import urllib.request
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "lib"))

import launch
import scripted
from resources import cpu_seconds
from scripted import Json, Reply

ROUNDS = 3
SETTLE_SECONDS = 0.025
DEEDS = ["create", "delete", "list", "rename", "export"]
BUDGETS = {"shortened": ["--max-tool-tokens", "4096"], "whole": []}


def tool(number: int, salt: int) -> Json:
    deed, thing = DEEDS[number % len(DEEDS)], f"thing{number // len(DEEDS)}"
    key = {"type": "string", "description": f"The identifier of the {thing}, as round {salt} of a listing gives it"}
    parameters = {"type": "object", "properties": {f"{thing}_id": key, "limit": {"type": "integer"}}}
    description = f"Use this to {deed} one {thing} of the user's. It fails if the account has no access to it."
    return {
        "type": "function",
        "function": {"name": f"{deed}_{thing}", "description": description, "parameters": parameters},
    }


def conversation(requests: int) -> list[Json]:
    messages: list[Json] = [{"role": "user", "content": "Please list my thing0."}]
    for number in range(1, requests):
        call = {
            "id": f"call{number}",
            "type": "function",
            "function": {"name": f"list_thing{number}", "arguments": "{}"},
        }
        messages += [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": "[]"},
            {"role": "assistant", "content": "There is none."},
            {"role": "user", "content": f"Please list my thing{number}."},
        ]
    return messages


def cost(proxy: launch.Server, tools: list[Json], requests: int) -> float:
    body = json.dumps({"model": scripted.MODEL, "messages": conversation(requests), "tools": tools}).encode()
    opener, before = urllib.request.build_opener(urllib.request.ProxyHandler({})), cpu_seconds(proxy)
    opener.open(f"{proxy.url}/v1/chat/completions", body).read()
    # The clock counts a thread's latest work only once that thread has stopped running.
    time.sleep(SETTLE_SECONDS)
    return 1000 * (cpu_seconds(proxy) - before)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="a build of tooljig")
    binary = parser.parse_args().binary
    with scripted.in_thread(lambda _: Reply("Done.")) as upstream:
        for count in (100, 500, 4000):
            for name, flags in BUDGETS.items():
                with launch.tooljig(binary, upstream, "--backend", "llama.cpp", *flags) as proxy:
                    toolsets = ([tool(number, salt) for number in range(count)] for salt in range(ROUNDS))
                    rounds = [[cost(proxy, tools, requests) for requests in (1, 10)] for tools in toolsets]
                first, later = (statistics.median(costs) for costs in zip(*rounds))
                print(f"{count:,} tools, {name}: first {first:.1f} ms, tenth {later:.1f} ms")


if __name__ == "__main__":
    main()
