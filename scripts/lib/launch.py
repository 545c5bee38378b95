"""Starts the child processes of the Python scripts, and stops them however the script ends."""

from __future__ import annotations

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

START_SECONDS = 120


class Failure(Exception):
    """A check failed, or a process that it needs did not start."""


@dataclass
class Child:
    process: subprocess.Popen[bytes]
    log: Path

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def final_output(self) -> str:
        """Stops the process in good order first. tooljig's log lags behind its replies, and is whole only at exit."""
        self.process.terminate()
        self.process.wait(START_SECONDS)
        return self.output()


@dataclass
class Server(Child):
    port: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"


@contextmanager
def spawn(command: Sequence[str], env: Mapping[str, str] | None = None, cwd: Path | None = None) -> Iterator[Child]:
    """Runs a command in a process group of its own. An error in the block gains the end of the command's output."""
    # Windows lets nobody else read an open temporary file.
    folder = Path(tempfile.mkdtemp())
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(
            command, env=env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
        child = Child(process, Path(log.name))
        try:
            yield child
        except Exception as error:
            cause = error if isinstance(error, Failure) else repr(error)
            raise Failure(f"{cause}\n--- {Path(command[0]).name} wrote:\n{child.output()[-2000:]}") from error
        finally:
            kill_group(process)
            log.close()
            shutil.rmtree(folder, ignore_errors=True)


def kill_group(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        process.kill()
    else:
        # macOS refuses to signal a group whose processes have all exited.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@contextmanager
def listen(command: Sequence[str], env: Mapping[str, str] | None = None) -> Iterator[Server]:
    """Starts a server with a free port in place of @PORT@, and yields it once the port takes connections."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with spawn([word.replace("@PORT@", str(port)) for word in command], env) as child:
        deadline = time.monotonic() + START_SECONDS
        while not accepts(port):
            if child.process.poll() is not None or time.monotonic() > deadline:
                raise Failure("the server did not start")
            time.sleep(0.02)
        yield Server(child.process, child.log, port)


def tooljig(binary: str, upstream: str, *flags: str) -> AbstractContextManager[Server]:
    """Starts the proxy, without the caller's TOOLJIG_ settings or configuration file."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("TOOLJIG_")}
    env["TOOLJIG_NO_CONFIG"] = "1"
    return listen([binary, "serve", "--upstream", upstream, "--listen", "127.0.0.1:@PORT@", *flags], env)


def accepts(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + START_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"gave up waiting after {START_SECONDS} s")
        time.sleep(0.1)
