"""`tooljig launch` starts real agents. Run this through scripts/checks/clients, for its network namespace."""

from __future__ import annotations

import argparse
import json
import os
import platform
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import homes
import scripted
from agents import AGENTS
from check_agents import FILE, LURE, PROMPT, RUN_SECONDS, SECRET, granite_on_ollama, label
from harness import agent_options, expect, tally
from launch import Child, Failure, spawn
from script import ANSWER, Script, sloppy_call
from scripted import Json, Reply

CPU = "arm64" if platform.machine() == "aarch64" else "x64"
ONE_REPAIR = "tooljig: 1 call, 1 repair, 0 retries, 0 conflicts\n"


@dataclass
class Agent:
    # Its place in the cache. Without their install scripts, the launchers of two packages are only placeholders.
    program: str
    # What makes it answer one prompt and exit.
    once: Sequence[str]
    # The tool with which it reads a file, and the arguments for a given file. One of them is a number.
    tool: str
    arguments: Callable[[Path], Json]

    def read(self, file: Path) -> Script:
        return sloppy_call(self.tool, self.arguments(file))


def known(name: str, program: str, *once: str) -> Agent:
    return Agent(program, once, AGENTS[name].tool, AGENTS[name].arguments)


def five_lines(file: Path) -> Json:
    return {"file_path": str(file), "limit": 5}


LAUNCHED = {
    "claude": Agent(f"launch/node_modules/@anthropic-ai/claude-code-linux-{CPU}/claude", ["-p"], "Read", five_lines),
    "codex": known("codex", "agents/node_modules/.bin/codex", "exec", "--skip-git-repo-check"),
    "opencode": known("opencode", f"agents/node_modules/opencode-linux-{CPU}/bin/opencode", "run"),
    "pi": known("pi", "launch/node_modules/.bin/pi", "-p"),
    "qwen": known("qwen", "launch/node_modules/.bin/qwen", "-p"),
    "crush": Agent("launch/conda/bin/crush", ["run"], "view", five_lines),
}


@dataclass
class Trial:
    """One agent, in a new home with a new project. Its environment is HOME and PATH."""

    name: str
    binary: str
    cache: Path
    root: Path
    home: homes.Home = field(default_factory=homes.Home)
    # How long the agent may run.
    seconds: float = RUN_SECONDS

    @property
    def agent(self) -> Agent:
        return LAUNCHED[self.name]

    @property
    def file(self) -> Path:
        return self.root / "project" / FILE

    def settle(self, other_provider: str) -> None:
        self.home = homes.HOMES[self.name](other_provider, self.root / "home")

    @contextmanager
    def start(self, command: Sequence[str]) -> Iterator[Child]:
        files = {self.root / "home" / name: text for name, text in self.home.files.items()}
        for path, text in {**files, self.file: f"The password is {SECRET}.\n"}.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        for folder in ("home", "bin"):
            (self.root / folder).mkdir(exist_ok=True)
        for name, program in {self.name: self.agent.program, "node": "launch/conda/bin/node"}.items():
            if not (link := self.root / "bin" / name).exists():
                link.symlink_to(self.cache / program)
        env = {"HOME": str(self.root / "home"), "PATH": os.pathsep.join([str(self.root / "bin"), os.defpath])}
        with spawn(command, env | self.home.variables, self.file.parent) as child:
            yield child
            changed = [path.name for path, text in files.items() if path.read_text() != text]
            expect(not changed, f"the user's files were changed: {changed}")

    @contextmanager
    def launch(self, upstream: str, *arguments: str, prompt: str = PROMPT, flags: Sequence[str] = ()) -> Iterator[str]:
        """Yields what was printed, once the command has ended well."""
        ours = [self.binary, "launch", self.name, "--upstream", upstream, *flags]
        with self.start([*ours, "--", *arguments, *self.agent.once, prompt]) as child:
            try:
                status = child.process.wait(self.seconds)
            except subprocess.TimeoutExpired:
                raise Failure(f"the agent was still running after {self.seconds} s") from None
            expect(status == 0, f"the agent exited with {status}")
            yield child.output()

    def round_trip(self, script: Script, result: str, *arguments: str) -> list[bytes]:
        """Returns every request that reached the model server."""
        heard: list[bytes] = []

        def model(body: bytes) -> Reply:
            # `crush run` 0.46 exits when the reply ends, even with words still to print.
            return replace(script(body), linger=1 if self.name == "crush" else 0)

        with scripted.in_thread(model, heard) as upstream, self.launch(upstream, *arguments) as output:
            expect(result in "".join(script.results()), f"no {result!r} in the tool's result: {script.results()}")
            expect(ANSWER in output, "the agent did not print the answer")
            expect(output.endswith(ONE_REPAIR) and "outcome=" not in output, "the last line is wrong, or the log shows")
            models = {body_of(request)["model"] for request in heard if request.startswith(b"POST")}
            expect(models == {scripted.MODEL}, f"the agent asked for {models}")
        return heard


def body_of(request: bytes) -> Json:
    body: Json = json.loads(request.partition(b"\r\n\r\n")[2])
    return body


def empty_home(trial: Trial) -> None:
    trial.round_trip(trial.agent.read(trial.file), SECRET)


@contextmanager
def other_provider(trial: Trial) -> Iterator[list[bytes]]:
    """Sets the home up for a second server, and yields the requests that reach it."""
    heard: list[bytes] = []
    with scripted.in_thread(lambda _: Reply("This is the wrong server."), heard) as url:
        trial.settle(url)
        yield heard


def home_with_another_provider(trial: Trial, *arguments: str) -> None:
    with other_provider(trial) as strayed:
        script = trial.agent.read(trial.file)
        heard = trial.round_trip(script, SECRET, *arguments)
    expect(not strayed, f"the other provider was asked: {[request[:80] for request in strayed]}")
    expect(not any(homes.KEY.encode() in request for request in heard), "the user's key was sent to the model server")
    expect(homes.HABIT in json.dumps(script.drafts[0]), "the user's other setting was lost")


def that_home_works_without_tooljig(trial: Trial) -> None:
    """Otherwise the check above would prove nothing."""
    with other_provider(trial) as heard, trial.start([trial.name, *trial.agent.once, PROMPT]) as child:
        deadline = time.monotonic() + RUN_SECONDS
        while not any(homes.KEY.encode() in request for request in heard):
            expect(child.process.poll() is None and time.monotonic() < deadline, "the other provider got no key")
            time.sleep(0.05)


def settings_flag_of_the_users(trial: Trial) -> None:
    """Claude Code reads only the last `--settings`."""
    home_with_another_provider(trial, "--settings", "{}")


def subagent_on_haiku(trial: Trial) -> None:
    task = {"description": "Look around", "prompt": "Say hello.", "model": "haiku", "run_in_background": False}
    trial.round_trip(Script("functions.Agent", json.dumps(task | {"subagent_type": "Explore"})), "Nothing to add.")


def half_a_context_is_not_compacted(trial: Trial) -> None:
    """Left to itself, Claude Code compacts at 11,600 tokens of 32,768, which is less than its own prompt."""
    with patch.dict(scripted.USAGE, prompt_tokens=16_000):
        empty_home(trial)
        script = trial.agent.read(trial.file)
        with scripted.in_thread(script) as upstream, trial.launch(upstream, "--continue", prompt="Thanks."):
            last = [json.dumps(draft["messages"][-1])[:80] for draft in script.drafts]
            expect(len(last) == 1 and "Thanks." in json.dumps(script.drafts[0]), f"the agent asked: {last}")


def no_web_search(trial: Trial) -> None:
    script = trial.agent.read(trial.file)
    trial.round_trip(script, SECRET)
    names = {tool["function"]["name"] for tool in script.drafts[0]["tools"]}
    expect(not names & {"WebSearch", "DeferredToolPlaceholder"}, f"the model was offered {sorted(names)}")


def real_repaired_call(trial: Trial, upstream: str) -> None:
    # pi has no setting for the temperature, and a real model should answer the same way each time.
    greedy = trial.root / "greedy.js"
    greedy.write_text(
        'export default (pi) => pi.on("before_provider_request", (e) => ({...e.payload, temperature: 0}))'
    )
    with trial.launch(upstream, "--extension", str(greedy), prompt=LURE, flags=["--model", "granite"]) as output:
        expect(SECRET in output, "the answer does not have the password")
        expect(output.endswith(ONE_REPAIR), "there was not one call with a repair")


Scenario = Callable[[Trial], None]
FOR_ALL: list[Scenario] = [empty_home, home_with_another_provider, that_home_works_without_tooljig]
FOR_CLAUDE: list[Scenario] = [
    settings_flag_of_the_users,
    subagent_on_haiku,
    half_a_context_is_not_compacted,
    no_web_search,
]


def main() -> None:
    parser = argparse.ArgumentParser(prog="clients launch", description=__doc__)
    parser.add_argument("--binary", required=True, help=argparse.SUPPRESS)
    args = agent_options(parser, LAUNCHED, real="run pi with a real model on Ollama")

    def attempt(name: str, scenario: Scenario) -> None:
        root = Path(tempfile.mkdtemp())
        try:
            scenario(Trial(name, args.binary, args.packages.parents[1], root))
        finally:
            # An agent that was just killed may still be writing there.
            shutil.rmtree(root, ignore_errors=True)

    if args.real:
        with granite_on_ollama() as upstream:
            real = partial(real_repaired_call, upstream=upstream)
            tally({label("pi", real_repaired_call): partial(attempt, "pi", real)})
    checks: dict[str, Callable[[], None]] = {}
    for name in args.names or LAUNCHED:
        for scenario in FOR_ALL + (FOR_CLAUDE if name == "claude" else []):
            checks[label(name, scenario)] = partial(attempt, name, scenario)
    tally(checks)


if __name__ == "__main__":
    main()
