"""Real agents edit a file under `tooljig launch`. Run it through scripts/checks/clients, for its network namespace."""

from __future__ import annotations

import argparse
import json
import math
import os
import pty
import select
import shutil
import tempfile
import termios
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import scripted
from check_agents import RUN_SECONDS
from check_launch import LAUNCHED, Trial
from harness import agent_options, expect, tally
from script import ANSWER
from scripted import Call, Json, Reply

SETTLE_SECONDS = 3
SOURCE = "def retry(job):\n    if job.failed:\n        tries = 3\n    if job.slow:\n        delay = 1\n    return job\n"
# Each request, and the old and the new text that the model writes for it, with two spaces in place of four.
EDITS = [
    ("Allow 9 tries in retry.py.", "  if job.failed:\n    tries = 3", "  if job.failed:\n    tries = 9"),
    ("Now log the delay.", "  if job.slow:\n    delay = 1", "  if job.slow:\n    delay = 1\n    log(delay)"),
]
WANTED = SOURCE.replace("3", "9").replace("delay = 1\n", "delay = 1\n        log(delay)\n")


def call(name: str, **arguments: object) -> Call:
    return Call(name, json.dumps(arguments))


def codex_patch(file: Path, old: str, new: str) -> str:
    lines = [f"-{line}" for line in old.split("\n")] + [f"+{line}" for line in new.split("\n")]
    return "\n".join(["*** Begin Patch", f"*** Update File: {file.name}", "@@", *lines, "*** End Patch\n"])


@dataclass
class Editor:
    read: Callable[[Path], Call]
    edit: Callable[[Path, str, str], Call]
    # What lets it change files unasked, and what makes it go on with its last conversation.
    allow: Sequence[str] = ()
    resume: Sequence[str] = ("--continue",)


def by_strings(read: str, edit: str, *allow: str) -> Editor:
    return Editor(
        lambda file: call(read, file_path=str(file)),
        lambda file, old, new: call(edit, file_path=str(file), old_string=old, new_string=new),
        allow,
    )


CODEX = Editor(
    lambda file: call("exec_command", cmd=f"cat {file.name}"),
    lambda file, old, new: call("apply_patch", input=codex_patch(file, old, new)),
    ["--sandbox", "workspace-write"],
    ["resume", "--last"],
)
EDITORS = {
    "claude": by_strings("Read", "Edit", "--permission-mode", "acceptEdits"),
    "codex": CODEX,
    "codex-shell": replace(
        CODEX, edit=lambda *edit: call("exec_command", cmd=f"apply_patch <<'EOF'\n{codex_patch(*edit)}EOF\n")
    ),
    "crush": by_strings("view", "edit"),
    "pi": Editor(
        lambda file: call("read", path=str(file)),
        lambda file, old, new: call("edit", path=str(file), oldText=old, newText=new),
    ),
}


@dataclass
class Model:
    """Reads the file once, and makes one edit for each request. It never mends a mistake."""

    editor: Editor
    file: Path
    answers: int = 0
    # The calls as the agent got them.
    delivered: str = ""

    def __call__(self, body: bytes) -> Reply:
        request: Json = json.loads(body)
        if self.editor.edit(self.file, "", "").name not in [it["function"]["name"] for it in request.get("tools", [])]:
            return Reply("Nothing to add.")
        said = json.dumps([message for message in request["messages"] if message["role"] == "user"])
        edits = [self.editor.edit(self.file, old, new) for prompt, old, new in EDITS if prompt in said]
        due = [self.editor.read(self.file), *edits][sum(it["role"] == "tool" for it in request["messages"]) :]
        self.answers += not due
        self.delivered = json.dumps([it.get("tool_calls") for it in request["messages"]])
        return Reply(calls=due[:1]) if due else Reply(ANSWER)


def run_twice(trial: Trial, upstream: str, editor: Editor) -> None:
    for (prompt, _, _), resume in zip(EDITS, [(), editor.resume], strict=True):
        agent = replace(trial.agent, once=[*trial.agent.once, *resume])
        with patch.dict(LAUNCHED, {trial.name: agent}), trial.launch(upstream, *editor.allow, prompt=prompt):
            pass


def type_twice(trial: Trial, upstream: str, model: Model) -> None:
    """`crush run` cannot go on with a conversation, so Crush gets both requests at a terminal."""
    keyboard, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (40, 120))
    screen = bytearray()

    def wait_until(is_ready: Callable[[], bool]) -> None:
        deadline, settled = time.monotonic() + RUN_SECONDS, math.inf
        while time.monotonic() < settled:
            expect(time.monotonic() < deadline, f"the agent is stuck: {bytes(screen[-500:])!r}")
            settled = min(settled, time.monotonic() + SETTLE_SECONDS) if is_ready() else settled
            if select.select([keyboard], [], [], 0.1)[0]:
                screen.extend(os.read(keyboard, 1 << 16))

    # Without this file, Crush first offers to write it.
    (model.file.parent / "AGENTS.md").write_text("Be brief.\n")
    at_terminal = ["sh", "-c", 'exec env TERM=xterm "$@" <"$0" >"$0" 2>&1', os.ttyname(terminal)]
    with trial.start([*at_terminal, trial.binary, "launch", trial.name, "--upstream", upstream, "--", "--yolo"]):
        wait_until(lambda: b"ctrl+" in screen)
        for prompt, _, _ in EDITS:
            os.write(keyboard, f"{prompt}\r".encode())
            wait_until(partial(lambda before: model.answers > before, model.answers))


def two_misindented_edits(name: str, binary: str, cache: Path) -> None:
    root = Path(tempfile.mkdtemp())
    trial, model = Trial(name.split("-")[0], binary, cache, root), Model(EDITORS[name], root / "project" / "retry.py")
    model.file.parent.mkdir()
    model.file.write_text(SOURCE)
    try:
        with scripted.in_thread(model) as upstream:
            if name == "crush":
                type_twice(trial, upstream, model)
            else:
                run_twice(trial, upstream, model.editor)
        expect(" " * 8 + "log(delay)" in model.delivered, "the agent itself had to forgive the second edit")
        expect(model.file.read_text() == WANTED, f"the file is now {model.file.read_text()!r}")
    finally:
        shutil.rmtree(root, ignore_errors=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="clients edits", description=__doc__)
    parser.add_argument("--binary", required=True, help=argparse.SUPPRESS)
    args = agent_options(parser, EDITORS)
    check = partial(two_misindented_edits, binary=args.binary, cache=args.packages.parents[1])
    tally({name: partial(check, name) for name in args.names or EDITORS})


if __name__ == "__main__":
    main()
