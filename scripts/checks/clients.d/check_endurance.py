"""Long runs of real agents under `tooljig launch`. Run this through scripts/checks/clients."""

from __future__ import annotations

import argparse
import json
import tempfile
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import scripted
from check_agents import label
from check_launch import Trial
from harness import agent_options, expect, tally
from script import ANSWER, LONG_TEXT, Script
from scripted import Call, Reply

CONTEXT = 16_384
STEPS = 30
WRITING_SECONDS = 11 * 60


@dataclass
class LongTask:
    """A model that reads one file at each step, and that keeps to its context and to the limit on a reply."""

    files: list[Path]
    steps: int = 0
    summaries: int = 0
    prompts: list[int] = field(default_factory=list)

    def __call__(self, body: bytes) -> Reply:
        request = json.loads(body)
        self.prompts.append(len(body) // 4)
        scripted.USAGE.update(prompt_tokens=self.prompts[-1], total_tokens=self.prompts[-1] + 9)
        limit = request.get("max_completion_tokens") or request.get("max_tokens") or CONTEXT
        if min(limit, CONTEXT - self.prompts[-1]) < 256:
            return Reply(is_cut_off=True)
        if not request.get("tools"):
            self.summaries += 1
            return Reply(f"{self.steps} of the files have been read. " * 40)
        if self.steps == len(self.files):
            return Reply(ANSWER)
        self.steps += 1
        return Reply(calls=[Call("read", json.dumps({"path": str(self.files[self.steps - 1])}))])


def thirty_steps_in_a_small_context(trial: Trial) -> None:
    task = LongTask([trial.root / f"part{number}.txt" for number in range(STEPS)])
    for file in task.files:
        file.write_text(f"{file.name}\n{LONG_TEXT}")
    prompt = f"Read part0.txt to part{STEPS - 1}.txt in {trial.root}."
    with (
        scripted.in_thread(task) as upstream,
        trial.launch(upstream, prompt=prompt, flags=["--context", str(CONTEXT)]) as output,
    ):
        figures = f"{task.steps} steps, {task.summaries} summaries, and prompts of up to {max(task.prompts)} tokens"
        expect(task.steps == STEPS and ANSWER in output, f"the agent stopped after {figures}")
        expect(0 < task.summaries < STEPS / 3, f"the agent compacted never, or too often: {figures}")
        print(figures)


def a_call_that_takes_eleven_minutes(trial: Trial) -> None:
    file = trial.file.with_name("long.txt")
    # The model stalls before the call, and again in its middle.
    script = Script("Write", json.dumps({"file_path": str(file), "content": LONG_TEXT}), stall=WRITING_SECONDS / 2)
    trial.seconds += WRITING_SECONDS

    def model(body: bytes) -> Reply:
        # A thought between the stalls would reach the agent, and start its timer anew.
        return replace(script(body), reasoning="")

    with scripted.in_thread(model) as upstream, trial.launch(upstream, "--permission-mode", "acceptEdits"):
        expect(file.exists() and file.read_text() == LONG_TEXT, "the file was not written")
        expect(len(script.drafts) == 2, f"the agent asked {len(script.drafts) - 1} times for the call")


SCENARIOS = {"pi": thirty_steps_in_a_small_context, "claude": a_call_that_takes_eleven_minutes}


def main() -> None:
    parser = argparse.ArgumentParser(prog="clients endurance", description=__doc__)
    parser.add_argument("--binary", required=True, help=argparse.SUPPRESS)
    args = agent_options(parser, SCENARIOS)

    def attempt(name: str) -> None:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as root:
            SCENARIOS[name](Trial(name, args.binary, args.packages.parents[1], Path(root)))

    tally({label(name, SCENARIOS[name]): partial(attempt, name) for name in args.names or SCENARIOS})


if __name__ == "__main__":
    main()
