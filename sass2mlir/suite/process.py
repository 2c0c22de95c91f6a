"""A command in a process group of its own, which ends whole at its time limit or with this process.

Unlike `runtime.isolation` it does not fork, so the command can be a tool around Python.
"""

import contextlib
import fcntl
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path

_LIFELINE, _LOG = "lifeline", "log"
_TAIL = 4096
_DYING = 10  # seconds. A process that is stuck in the driver may never go


def run_alone(command: Sequence[str], folder: Path, seconds: float, stop: threading.Event) -> int | None:
    """Its exit status, or None if it was cut short. `folder` is empty, and its own."""
    # The child finds its modules where this process did, which may be inside a suite.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    deadline = time.monotonic() + seconds
    with (folder / _LIFELINE).open("wb") as lifeline, (folder / _LOG).open("wb") as log:
        fcntl.flock(lifeline, fcntl.LOCK_EX)
        child = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment, start_new_session=True
        )
        try:
            # Not reaped yet, so that the group's number cannot pass to a stranger before the kill.
            while not os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                if time.monotonic() > deadline or stop.wait(0.01):
                    return None
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(_DYING)
    return child.returncode


def follow_parent(folder: Path) -> None:
    """For the child. The lock is free once the parent has given up or died, whatever stands between them."""

    def watch() -> None:
        with contextlib.suppress(FileNotFoundError), (folder / _LIFELINE).open("rb") as lifeline:
            fcntl.flock(lifeline, fcntl.LOCK_SH)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


def last_words(folder: Path) -> str:
    with (folder / _LOG).open("rb") as log:
        log.seek(max(0, log.seek(0, os.SEEK_END) - _TAIL))
        return log.read().decode(errors="backslashreplace").strip()
