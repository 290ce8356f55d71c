"""Readings of one series that share a time."""

import numpy as np

from shoal.errors import InputError
from shoal.readers.survey import Survey

# Two series taken for one make half of the readings clash.
CLASHING_SHARE = 0.4


class Repeats:
    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.count = self.clashes = 0

    def average(self, values: np.ndarray, repeats: np.ndarray) -> np.ndarray:
        """The mean of each run. `repeats` marks the rows that continue the run before them."""
        at = np.flatnonzero(repeats)
        self.count += len(at)
        self.clashes += int(((values[at] > values[at - 1]) | (values[at] < values[at - 1])).any(axis=1).sum())
        starts, present = np.flatnonzero(~repeats), ~np.isnan(values)
        with np.errstate(invalid="ignore"):
            sums = np.add.reduceat(np.where(present, values, 0), starts, dtype=np.float64)
            return (sums / np.add.reduceat(present, starts, dtype=np.int64)).astype(values.dtype)

    def stop_if_mixed(self) -> None:
        """Averaging series that were never meant to be one would go unnoticed."""
        survey, plan = self.survey, self.survey.plan
        meant = plan.options.time is not None and (plan.id is not None or survey.in_order)
        if self.clashes > max(CLASHING_SHARE * survey.readings, 2) and not meant:
            within = f" with the same {plan.id}" if plan.id else ""
            raise InputError(
                f"{self.clashes:,} of {survey.readings:,} readings repeat the time of another{within} but differ "
                "from it: name the column that tells the series apart with --id, and the time with --time"
            )

    def notes(self) -> list[str]:
        return [f"Averaged {self.count:,} readings with others at the same time."] if self.count else []
