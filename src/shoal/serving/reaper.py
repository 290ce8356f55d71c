"""Ends the runs that `shoal serve` started, and all that they started, also when `serve` is killed.

They are found by a mark in their environment, since an orphan is nobody's child. Run as a program, this waits for
its standard input to close, as it does when its parent dies, and then ends them.
"""

import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from shoal.environment import environment_with

MARK = "SHOAL_SERVED_BY"
GRACE_SECONDS = 5


def _marked(mark: str) -> list[psutil.Process]:
    this = psutil.Process()
    return [
        process
        for process in psutil.process_iter(["environ"])
        if (process.info["environ"] or {}).get(MARK) == mark and process != this
    ]


def _end_marked(mark: str) -> None:
    for end in (psutil.Process.terminate, psutil.Process.kill):
        told: set[psutil.Process] = set()
        deadline = time.monotonic() + GRACE_SECONDS
        while (left := _marked(mark)) and time.monotonic() < deadline:
            for process in set(left) - told:
                with suppress(psutil.NoSuchProcess):
                    end(process)
            told.update(left)
            time.sleep(0.1)


@contextmanager
def ending_new_processes() -> Iterator[None]:
    """No process that is started inside the block outlives it."""
    mark = uuid.uuid4().hex
    # In a group of its own, so that a signal to ours does not stop it first.
    with subprocess.Popen([sys.executable, "-P", "-m", __name__, mark], stdin=subprocess.PIPE, process_group=0):
        try:
            with environment_with({MARK: mark}):
                yield
        finally:
            _end_marked(mark)  # Here too, in case the reaper was killed.


if __name__ == "__main__":
    sys.stdin.read()
    _end_marked(sys.argv[1])
