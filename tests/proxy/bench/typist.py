"""Runs a command on a new terminal, types the next of a JSON list of keys at each prompt, and prints what it showed."""

import json
import os
import pty
import signal
import sys
from contextlib import suppress

keys = iter(json.loads(sys.argv[1]))
child, terminal = pty.fork()
if child == 0:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.alarm(120)
    os.execv(sys.argv[2], sys.argv[2:])

shown = b""
# Linux reports a closed terminal as an error.
with suppress(OSError):
    while piece := os.read(terminal, 4096):
        shown += piece
        if shown.endswith(b"\n> "):
            os.write(terminal, next(keys).encode())
sys.stdout.buffer.write(shown)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
