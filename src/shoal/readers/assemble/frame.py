"""Finds the part of a day or week that the input has readings in, such as daylight or Monday to Friday."""

from typing import NamedTuple

import numpy as np

from shoal.engine.records import record
from shoal.readers.parse.dates import DAY, SECOND

PERIODS = {"day": DAY, "week": 7 * DAY}
FIRST_MONDAY = 4 * DAY


class Frame(NamedTuple):
    """In microseconds from a period's start."""

    first: float
    last: float
    step: float  # The usual time between readings.

    def holds(self, phases: np.ndarray) -> np.ndarray:
        return (phases > self.first - self.step) & (phases < self.last + self.step)


def period_start(times: np.ndarray, period: str) -> np.ndarray:
    starts = times - FIRST_MONDAY
    starts /= PERIODS[period]
    np.floor(starts, out=starts)
    starts *= PERIODS[period]
    starts += FIRST_MONDAY
    return starts


@record
class Phases:
    """Where in their periods some readings fall."""

    seconds: np.ndarray
    counts: np.ndarray
    earliest: float
    latest: float

    @classmethod
    def of(cls, times: np.ndarray, period: str) -> "Phases":
        phases = times - period_start(times, period)
        counts = np.bincount((phases / SECOND).astype(np.int64).clip(0, int(PERIODS[period] / SECOND) - 1))
        seconds = np.flatnonzero(counts != 0)
        return cls(seconds, counts[seconds], float(phases.min()), float(phases.max()))


class PhaseCounts:
    """How many readings fall in each second of the period."""

    def __init__(self, period: str) -> None:
        self._counts = np.zeros(int(PERIODS[period] / SECOND), np.int64)
        self._earliest, self._latest = np.inf, -np.inf

    def add(self, phases: Phases) -> None:
        self._earliest, self._latest = min(self._earliest, phases.earliest), max(self._latest, phases.latest)
        self._counts[phases.seconds] += phases.counts

    def are_all_in(self, frame: Frame) -> bool:
        return bool(frame.holds(np.array([self._earliest, self._latest])).all())

    def frame(self, step: float) -> Frame:
        """Each end gives up less than half a reading per curve, so a stray time moves no other curve's axis."""
        seconds = np.flatnonzero(self._counts)
        counts, phases = self._counts[seconds], seconds * SECOND
        phases[-1], phases[0] = self._latest, self._earliest
        per_step = np.bincount(np.unique(np.rint(phases / step), return_inverse=True)[1], counts)
        spare = np.median(per_step) / 2
        busy = phases[(np.cumsum(counts) >= spare) & (np.cumsum(counts[::-1])[::-1] >= spare)]
        kept = phases[Frame(busy[0], busy[-1], step).holds(phases)]
        return Frame(float(kept[0]), float(kept[-1]), step)
