"""Readings of one series that share a time."""

from itertools import pairwise

import numpy as np

from shoal.errors import InputError
from shoal.readers.dataset import FILE_COLUMN
from shoal.readers.names import counted
from shoal.readers.survey import Survey

# Two series taken for one make half of the readings clash.
CLASHING_SHARE = 0.4


def stop_if_files_overlap(survey: Survey) -> None:
    """Files without an id are joined into one series, which is wrong if they cover the same times."""
    spans = sorted((span, place.rpartition(" ")[0]) for place, span in survey.file_spans.items())
    for ((start, end), file), ((later_start, later_end), other) in pairwise(spans):
        shared, shorter = min(end, later_end) - later_start, min(end - start, later_end - later_start)
        if shared > shorter / 2 > 0 and survey.plan.by is None and FILE_COLUMN not in survey.plan.left_out:
            raise InputError(
                f"{file} and {other} cover the same times: give --id file if each is a series, "
                "or --ignore file if they are parts of one"
            )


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
            within = f" and {plan.id}" if plan.id else ""
            raise InputError(
                f"{self.clashes:,} of {survey.readings:,} readings differ from another "
                f"with the same time{within}: "
                "give what tells the series apart as --id A or --id A,B, and the time as --time"
            )

    def notes(self) -> list[str]:
        return (
            [f"Averaged {counted(self.count, 'repeated reading')} with the others at the same time."]
            if self.count
            else []
        )
