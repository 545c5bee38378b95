#!/usr/bin/env python3
"""Measure what a token costs on a llama.cpp server under tooljig's grammar and under the server's own.

usage: decode_cost.py URL [--tooljig PATH] [--rounds N]

Each schema is decoded after two prompts. One asks for a value that fits. The other does not, so the grammar often
refuses the model's first choice, and the server must then test its whole vocabulary. Exits with 1 past the limit.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import urllib.request
from typing import Any

Json = dict[str, Any]

MAX_RATIO = 1.5
MAX_TOKENS = 64
# A system proxy must not come between us and a local server.
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))

SMALL: Json = {
    "type": "object",
    "properties": {
        "city": {"type": "string"},
        "days": {"type": "integer", "minimum": 1, "maximum": 14},
        "unit": {"type": "string", "enum": ["celsius", "fahrenheit"]},
    },
    "required": ["city", "days"],
}
WIDE_KEYS = {
    "string": "title body author assignee milestone label state sort order since until branch project query cursor",
    "integer": "page per_page priority estimate limit",
    "boolean": "draft locked archived pinned dry_run",
}
WIDE: Json = {
    "type": "object",
    "properties": {key: {"type": kind} for kind, keys in WIDE_KEYS.items() for key in keys.split()},
}
CASES: list[tuple[str, Json, Json]] = [
    ("3 keys", SMALL, {"city": "Rio de Janeiro", "days": 12, "unit": "celsius"}),
    ("25 optional keys", WIDE, {"title": "Fix login", "author": "ana", "state": "open", "page": 2, "draft": True}),
]


def post(url: str, body: Json) -> Json:
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    with OPENER.open(request, timeout=300) as response:
        reply: Json = json.load(response)
    return reply


def compile_grammar(tooljig: str, schema: Json) -> str:
    command = [tooljig, "compile", "--to", "gbnf", "-"]
    return subprocess.run(command, input=json.dumps(schema), capture_output=True, text=True, check=True).stdout


def ms_per_token(url: str, prompt: str, constraint: Json) -> float:
    """The server's own timing, which covers sampling and leaves out the prompt."""
    reply = post(f"{url}/completion", {"prompt": prompt, "temperature": 0, "n_predict": MAX_TOKENS, **constraint})
    if not reply["content"].startswith("{"):
        sys.exit(f"the server ignored the {next(iter(constraint))}")
    return float(reply["timings"]["predicted_per_token_ms"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("url")
    parser.add_argument("--tooljig", default="target/debug/tooljig")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    url = args.url.rstrip("/")

    worst = 0.0
    print(f"{'schema':18}{'prompt':11}{'tooljig ms':>11}{'server ms':>11}{'ratio':>7}")
    for name, schema, example in CASES:
        constraints: list[Json] = [{"grammar": compile_grammar(args.tooljig, schema)}, {"json_schema": schema}]
        questions = {"fitting": f"Repeat this JSON exactly: {json.dumps(example)}", "unrelated": "Name three rivers."}
        for kind, question in questions.items():
            prompt = post(f"{url}/apply-template", {"messages": [{"role": "user", "content": question}]})["prompt"]
            # The two sides take turns, so that a change in the machine's load falls on both.
            rounds = [[ms_per_token(url, prompt, each) for each in constraints] for _ in range(args.rounds)]
            ours, theirs = (statistics.median(side) for side in zip(*rounds))
            worst = max(worst, ours / theirs)
            print(f"{name:18}{kind:11}{ours:11.1f}{theirs:11.1f}{ours / theirs:7.2f}", flush=True)
    sys.exit(worst > MAX_RATIO)


if __name__ == "__main__":
    main()
