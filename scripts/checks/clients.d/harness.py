"""What the checks of SDKs and of agents share: the proxy, the options and the tally."""

from __future__ import annotations

import argparse
import socket
import textwrap
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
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
            self.log = proxy.final_output()


def agent_options(parser: argparse.ArgumentParser, agents: Collection[str], real: str = "") -> argparse.Namespace:
    """Parses the command line of a check that starts `agents`. They may run only where they cannot call home."""
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(agents)} (default: all)")
    if real:
        parser.add_argument("--real", action="store_true", help=real)
    parser.add_argument("--packages", type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := set(args.names) - set(agents):
        parser.error(f"no such agent: {', '.join(sorted(unknown))}")
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        parser.error("this network has more than loopback")
    return args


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
