"""Shows on standard error what is running: a live line on a terminal, else a line now and then."""

import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console

REPORT_EVERY = 10.0


class Progress:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.start("starting")

    def start(self, step: str, total: int = 1) -> None:
        self._step, self._total, self._done, self._since = step, total, 0, time.monotonic()

    def advance(self) -> None:
        with self._lock:
            self._done += 1

    def _line(self) -> str:
        count = ""
        if self._total > 1:
            count = f" {self._done:,}/{self._total:,}"
        elif self._done > 1:
            count = f" {self._done:,}"
        return f"{self._step}{count} ({time.monotonic() - self._since:.0f} s)"

    @contextmanager
    def shown(self) -> Iterator[None]:
        stop = threading.Event()

        def animate() -> None:
            with Console(stderr=True).status("") as status:
                while not stop.wait(0.1):
                    status.update(self._line())

        def report() -> None:
            while not stop.wait(REPORT_EVERY):
                logging.getLogger("shoal").info(self._line())

        thread = threading.Thread(target=animate if sys.stderr.isatty() else report, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
