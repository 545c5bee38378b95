"""What the checks of SDKs and of agents share: the proxy, and the tally."""

from __future__ import annotations

import argparse
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NoReturn

import launch
from launch import Failure


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failure(otherwise)


@dataclass
class Proxy:
    binary: str
    keep_alive: int
    flags: Sequence[str] = ()
    # The log of the latest run, once that has ended.
    log: str = ""

    @staticmethod
    def add_options(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--binary", required=True, help=argparse.SUPPRESS)
        parser.add_argument("--keep-alive", type=int, default=1, metavar="SECONDS", help="passed to tooljig")

    @contextmanager
    def before(self, upstream: str) -> Iterator[str]:
        with launch.tooljig(self.binary, upstream, "--keep-alive", str(self.keep_alive), *self.flags) as proxy:
            yield proxy.url
            self.log = proxy.output()


def tally(checks: Mapping[str, Callable[[], None]]) -> NoReturn:
    """Runs every check, and exits with 1 if any failed."""
    passed = 0
    for name, check in checks.items():
        try:
            check()
        except Failure as failure:
            print(f"FAIL {name}\n{textwrap.indent(str(failure), '     ')}", flush=True)
        else:
            passed += 1
            print(f"ok   {name}", flush=True)
    print(f"{passed} of {len(checks)} passed")
    raise SystemExit(passed < len(checks))
