"""Tries again when the network fails."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

R = TypeVar("R")

PAUSES = [1.0, 3.0, 9.0]


class PassingFault(Exception):
    """A lost connection or a busy server, unlike a refused login."""


class UnreachableError(RuntimeError):
    """A fault did not pass."""


def with_retries(work: Callable[[], R], address: str) -> R:
    pauses = iter(PAUSES)
    while True:
        try:
            return work()
        except PassingFault as fault:
            if (pause := next(pauses, None)) is None:
                raise UnreachableError(f"{address} failed {len(PAUSES) + 1} times: {fault}") from None
            logging.getLogger("shoal").info("Trying %s again in %g s: %s", address, pause, fault)
        time.sleep(pause)
