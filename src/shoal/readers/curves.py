"""The second pass for curves: cuts them, sets the unusable ones apart, and describes their axis."""

from collections.abc import Iterator

import numpy as np

from shoal.readers.batches import Axis, Batch
from shoal.readers.cuts import Cutter
from shoal.readers.dates import DAY, HOUR, SECOND
from shoal.readers.features import Features
from shoal.readers.gaps import REASONS, USABLE, judge
from shoal.readers.survey import Survey

SHARED_SPAN = 0.9  # The share of curves that must have the same ends for the axis to carry them.
_AXIS_SCALES = {"date": SECOND, "hour": HOUR}


class CurveBatches:
    def __init__(self, survey: Survey, features: Features, frame: list[float] | None) -> None:
        self.survey, self.plan = survey, survey.plan
        self.cutter = Cutter(survey, features, frame)
        self._extents: list[np.ndarray] = []  # Each usable curve's first time, last time and length.

    def __iter__(self) -> Iterator[Batch]:
        survey, plan, rejects = self.survey, self.plan, self.survey.rejects
        if not plan.has_series or 2 * survey.stray_rows > survey.rows:
            survey.reject_strays()
            survey.strays = []
            rejects.stop_if_most(survey.rows, "rows")
        curves = filled = readings = 0
        for cut in self.cutter.cuts():
            judged, lengths = judge(cut.pieces, plan.options.max_gap), cut.pieces.lengths
            curves, filled, readings = (
                curves + len(lengths),
                filled + judged.filled,
                readings + int(lengths.sum()),
            )
            usable = judged.verdicts == USABLE
            for verdict in np.unique(judged.verdicts[~usable]):
                at = judged.verdicts == verdict
                amount = int(lengths[at].sum()) if plan.is_cut else None
                rejects.add(REASONS[verdict], cut.items.filter(at), cut.rows[at], cut.group, amount=amount)
            if usable.any():
                self._extents.append(np.column_stack([*judged.usable.ends(), judged.usable.lengths]))
                yield Batch(judged.curves, cut.items if usable.all() else cut.items.filter(usable), cut.group)
        self.cutter.repeats.stop_if_mixed()
        # The stub of a day at either end of a series is a small part of the input, however few days there are.
        rejects.stop_if_most(
            *((max(readings, survey.readings), "readings") if plan.is_cut else (curves, "curves"))
        )
        survey.reject_strays(self.cutter.count)
        plan.notes += self.cutter.repeats.notes()
        if filled:
            plan.notes.append(f"Interpolated {filled:,} missing readings.")

    def axis(self) -> Axis:
        if self.cutter.frame:
            first, last, step = self.cutter.frame
            return Axis("hour", first / HOUR, last / HOUR, max(round((last - first) / step) + 1, 2))
        if window := self.plan.options.window:
            return Axis("sample", 0, window - 1, window)
        extents, unit = np.concatenate(self._extents), self.plan.unit
        ends, lengths = extents[:, :2], extents[:, 2]
        length = int(lengths[0]) if (lengths == lengths[0]).all() else None
        choices = [(unit, ends)]
        if unit == "date" and np.median(np.diff(ends)) <= DAY:  # The same hours of different days
            choices.append(("hour", ends - ends[:, :1] // DAY * DAY))
        for name, spans in choices:
            usual = np.median(spans, axis=0)
            if (spans == usual).all(axis=1).mean() >= SHARED_SPAN:
                start, end = usual / _AXIS_SCALES.get(name, 1)
                return Axis(name, float(start), float(end), length)
        return Axis("share", 0, 100, length)
