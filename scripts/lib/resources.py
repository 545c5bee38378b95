"""A process's memory and processor time. Linux only: they come from /proc."""

from __future__ import annotations

import os
from pathlib import Path

from launch import Child


def mebibytes(child: Child, field: str) -> float:
    """`field` is VmRSS for the resident size, or VmHWM for its peak."""
    status = Path(f"/proc/{child.process.pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) / 1024


def cpu_seconds(child: Child) -> float:
    user, system = Path(f"/proc/{child.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
