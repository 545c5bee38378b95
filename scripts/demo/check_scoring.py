"""Checks how scripts/try scores replies, with a scripted model behind a real tooljig.

usage: check_scoring.py BINARY
"""

from __future__ import annotations

import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "lib"))
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "measure"))

import compare
import launch
import scripted
from compare import Grade
from scripted import Call, Json, Reply

RPM = {"type": "object", "properties": {"rpm": {"type": "integer", "maximum": 1800}}, "required": ["rpm"]}


def fan_case(rpm: int, **expected: object) -> Json:
    messages = [{"role": "user", "content": f"Run the fan at {rpm} rpm."}]
    tools = [{"type": "function", "function": {"name": "fan", "parameters": RPM}}]
    return {"request": {"messages": messages, "tools": tools}, **expected}


def fan(*speeds: object) -> Reply:
    return Reply(calls=[Call("fan", json.dumps({"rpm": rpm})) for rpm in speeds])


POSSIBLE = fan_case(1200, calls=[{"name": "fan", "arguments": {"rpm": 1200}}])
IMPOSSIBLE = fan_case(2400, stop={"names_limit": r"\b1800\b"})
EXPLAINED = Reply("The fan goes up to 1800.")

# The case, what the model says direct, what it says to tooljig, both grades, and the outcome.
TRIALS = [
    (POSSIBLE, fan(1200), fan(1200), Grade.RIGHT, Grade.RIGHT, "tie"),
    (POSSIBLE, fan("1200"), fan("1200"), Grade.INVALID, Grade.RIGHT, "win"),
    (POSSIBLE, Reply("Which fan?"), fan(1200), Grade.NO_CALL, Grade.RIGHT, "win"),
    (POSSIBLE, fan(120), fan(120), Grade.WRONG, Grade.WRONG, "tie"),
    (POSSIBLE, fan(True), fan(True), Grade.INVALID, Grade.NO_CALL, "tie"),
    (POSSIBLE, fan("120"), fan("120"), Grade.INVALID, Grade.WRONG, "loss"),
    (POSSIBLE, fan(1200), fan(1200, 300), Grade.RIGHT, Grade.WRONG, "loss"),
    (POSSIBLE, fan(1200), EXPLAINED, Grade.RIGHT, Grade.NO_CALL, "loss"),
    (IMPOSSIBLE, fan(240), fan(2400), Grade.WRONG, Grade.RIGHT, "win"),
    (IMPOSSIBLE, fan(2400), fan(2400), Grade.INVALID, Grade.RIGHT, "win"),
    (IMPOSSIBLE, EXPLAINED, fan(2400), Grade.RIGHT, Grade.RIGHT, "tie"),
    (IMPOSSIBLE, Reply("That is too fast."), fan(2400), Grade.NO_CALL, Grade.RIGHT, "tie"),
    (IMPOSSIBLE, fan(240), Reply("Done."), Grade.WRONG, Grade.NO_CALL, "tie"),
    (IMPOSSIBLE, fan(2400), fan(1800), Grade.INVALID, Grade.WRONG, "loss"),
]


def check_trials(binary: str) -> list[str]:
    faults = []
    reply = Reply()
    with scripted.in_thread(lambda _: reply) as upstream, launch.tooljig(binary, upstream) as proxy:
        for case, direct_reply, proxied_reply, *expected in TRIALS:
            reply = direct_reply
            direct = compare.ask(upstream, scripted.MODEL, case)
            reply = proxied_reply
            proxied = compare.ask(proxy.url, scripted.MODEL, case)
            if [direct.grade, proxied.grade, compare.outcome(direct.grade, proxied.grade, case)] != expected:
                faults.append(f"Expected {expected}, and got {direct} and {proxied}")
    if compare.judge_error(500, "out of memory at 1800 MB", IMPOSSIBLE).grade is not Grade.FAILED:
        faults.append("A server's error counts as an explanation")
    return faults


def check_cases() -> list[str]:
    faults = []
    for case in json.loads(compare.CASES.read_text()):
        if ("stop" in case) == ("calls" in case):
            faults.append(f"{case['title']}: it needs either `calls` or `stop`")
        if "stop" in case and compare.judge_text(case["request"]["messages"][-1]["content"], case).grade is Grade.RIGHT:
            faults.append(f"{case['title']}: repeating the request counts as an explanation")
        for call in case.get("calls", []):
            if fault := compare.fault(call | {"arguments": json.dumps(call["arguments"])}, case["request"]):
                faults.append(f"{case['title']}: in the expected call, {fault}")
    return faults


if __name__ == "__main__":
    sys.exit("\n".join(check_cases() + check_trials(sys.argv[1])) or None)
