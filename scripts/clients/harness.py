"""What both checks need: child processes that never outlive them, the proxy, and the tally."""

from __future__ import annotations

import argparse
import os
import signal
import socket
import subprocess
import tempfile
import textwrap
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parents[2]
START_SECONDS = 120


class Mismatch(Exception):
    """A client saw something else than it should have."""


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise Mismatch(otherwise)


@dataclass
class Child:
    process: subprocess.Popen[bytes]
    log: Path

    def output(self) -> str:
        return self.log.read_text(errors="replace")


@contextmanager
def spawn(command: Sequence[str], env: Mapping[str, str], cwd: Path | None = None) -> Iterator[Child]:
    """Runs a command in a process group of its own. A failure in the block gains the end of the command's output."""
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(
            command, env=env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
        child = Child(process, Path(log.name))
        try:
            yield child
        except Exception as error:
            cause = error if isinstance(error, Mismatch) else repr(error)
            raise Mismatch(f"{cause}\n--- {Path(command[0]).name} wrote:\n{child.output()[-2000:]}") from error
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextmanager
def listen(command: Sequence[str], env: Mapping[str, str]) -> Iterator[tuple[str, Child]]:
    """Starts a server with a free port in place of PORT, and yields its URL once it takes connections."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with spawn([command[0], *(word.replace("PORT", str(port)) for word in command[1:])], env) as child:
        deadline = time.monotonic() + START_SECONDS
        while not accepts(port):
            expect(child.process.poll() is None and time.monotonic() < deadline, "the server did not start")
            time.sleep(0.02)
        yield f"http://127.0.0.1:{port}", child


def accepts(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@dataclass
class Proxy:
    binary: Path
    keep_alive: int
    flags: Sequence[str] = ()
    # The log of the latest run, once that has ended.
    log: str = ""

    @staticmethod
    def add_options(parser: argparse.ArgumentParser) -> None:
        built = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "debug" / "tooljig"
        parser.add_argument("--binary", type=Path, default=built, help="the tooljig to run")
        parser.add_argument("--keep-alive", type=int, default=1, metavar="SECONDS", help="passed to tooljig")

    @contextmanager
    def before(self, upstream: str) -> Iterator[str]:
        flags = ["--upstream", upstream, "--listen", "127.0.0.1:PORT", "--keep-alive", str(self.keep_alive)]
        with listen([str(self.binary.resolve()), "serve", *flags, *self.flags], env={}) as (url, child):
            yield url
            self.log = child.output()


def tally(checks: Mapping[str, Callable[[], None]]) -> NoReturn:
    """Runs every check, and exits with 1 if any failed."""
    passed = 0
    for name, check in checks.items():
        try:
            check()
        except Mismatch as mismatch:
            print(f"FAIL {name}\n{textwrap.indent(str(mismatch), '     ')}", flush=True)
        else:
            passed += 1
            print(f"ok   {name}", flush=True)
    print(f"{passed} of {len(checks)} passed")
    raise SystemExit(passed < len(checks))
