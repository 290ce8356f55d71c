"""Readings of one series that share a time."""

from itertools import pairwise
from threading import Lock

import numpy as np

from shoal.errors import InputError
from shoal.readers.assemble.survey import Survey
from shoal.readers.formats.dataset import FILE_COLUMN
from shoal.wording import counted

# Two series taken for one make half of the readings clash, and a change of the clocks one in 25.
CLASHING_SHARE = 0.25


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
        self.count, self._lock = 0, Lock()  # Blocks are cut side by side.
        self._readings, self._clashes = np.zeros((2, survey.series_count), np.int64)

    def count_readings(self, series: np.ndarray) -> None:
        """`series` is sorted."""
        ends = np.searchsorted(series, np.arange(series[0], series[-1] + 1, dtype=series.dtype), side="right")
        with self._lock:
            self._readings[series[0] : series[-1] + 1] += np.diff(ends, prepend=0)

    def average(self, values: np.ndarray, repeats: np.ndarray, series: np.ndarray) -> np.ndarray:
        """The mean of each run. `repeats` marks the rows that continue the run before them."""
        at = np.flatnonzero(repeats)
        differs = ((values[at] > values[at - 1]) | (values[at] < values[at - 1])).any(axis=1)
        with self._lock:
            self.count += len(at)
            np.add.at(self._clashes, series[at[differs]], 1)
        starts, present = np.flatnonzero(~repeats), ~np.isnan(values)
        with np.errstate(invalid="ignore"):
            sums = np.add.reduceat(np.where(present, values, 0), starts, dtype=np.float64)
            return (sums / np.add.reduceat(present, starts, dtype=np.int64)).astype(values.dtype)

    def stop_if_mixed(self) -> None:
        """Averaging two registers, or a day's readings that lost their hours, would go unnoticed."""
        plan = self.survey.plan
        mixed = np.flatnonzero(self._clashes > np.maximum(CLASHING_SHARE * self._readings, 2))
        if not len(mixed) or plan.options.repeats == "average":
            return
        ids = self.survey.ids_of(mixed[:1])
        owner = f" of {plan.id or 'the column'} {ids[0].as_py()!r}" if ids else ""
        raise InputError(
            f"{self._clashes[mixed[0]]:,} of the {self._readings[mixed[0]]:,} readings{owner} differ from another at "
            "the same time: give what tells the series apart as --id A or --id A,B, the whole time as --time A,B, "
            "or --repeats average"
        )

    def notes(self) -> list[str]:
        return (
            [f"Averaged {counted(self.count, 'repeated reading')} with the others at the same time."]
            if self.count
            else []
        )
