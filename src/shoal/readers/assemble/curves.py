"""The second pass for curves: cuts them, sets the unusable ones apart, and describes their axis."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from shoal.engine.blocks import Curves, rows_per_block
from shoal.engine.threads import iterate_in_threads
from shoal.readers.assemble.cuts import Cut, Cutter
from shoal.readers.assemble.features import Features
from shoal.readers.assemble.frame import Frame
from shoal.readers.assemble.gaps import REASONS, USABLE, Judged, judge
from shoal.readers.assemble.survey import Survey
from shoal.readers.batches import Axis, Batch
from shoal.readers.parse.dates import DAY, HOUR, SECOND
from shoal.wording import counted

MAX_BATCH_CELLS = 1 << 23
SHARED_SPAN = 0.9  # The share of curves that must have the same ends for the axis to carry them.
_AXIS_SCALES = {"date": SECOND, "hour": HOUR}


def _positions(curves: Curves) -> np.ndarray:
    if curves.positions is not None:
        return curves.positions
    lengths = np.diff(curves.offsets)
    return (np.arange(len(curves.values)) - np.repeat(curves.offsets[:-1], lengths)) / np.repeat(lengths - 1, lengths)


def _joined(batches: list[Batch]) -> Batch:
    parts = [batch.data for batch in batches if isinstance(batch.data, Curves)]
    offsets = np.cumsum(np.concatenate([[0], *(np.diff(part.offsets) for part in parts)]))
    are_even = all(part.positions is None for part in parts)
    positions = None if are_even else np.concatenate(list(map(_positions, parts)))
    curves = Curves(np.concatenate([part.values for part in parts]), offsets, positions)
    return Batch(curves, pa.concat_tables(batch.items for batch in batches).combine_chunks(), batches[0].group_key)


class CurveBatches:
    def __init__(self, survey: Survey, features: Features, frame: Frame | None) -> None:
        self.survey, self.plan = survey, survey.plan
        self.cutter = Cutter(survey, features, frame)
        self._extents: list[np.ndarray] = []  # Each usable curve's first time, last time and length.

    def __iter__(self) -> Iterator[Batch]:
        pending: list[Batch] = []
        curves = cells = 0
        for batch in self._small_batches():
            is_full = curves and (curves >= rows_per_block(cells // curves) or cells >= MAX_BATCH_CELLS)
            if pending and (is_full or batch.group_key != pending[0].group_key):
                yield _joined(pending)
                pending, curves, cells = [], 0, 0
            pending.append(batch)
            curves, cells = curves + len(batch.items), cells + batch.data.values.size
        if pending:
            yield _joined(pending)

    def _small_batches(self) -> Iterator[Batch]:
        survey, plan, rejects = self.survey, self.plan, self.survey.rejects
        placed_rows = survey.rows - survey.stray_rows
        if not plan.has_series or survey.stray_rows > placed_rows:
            survey.reject_strays()
            rejects.stop_if_most(placed_rows, "rows")
        kept = filled = 0
        for cut, judged in iterate_in_threads(self._judge, self.cutter.cuts()):
            # Pieces count by their readings: the stub of a day at a series' end is a small loss.
            amounts = cut.pieces.lengths if plan.is_cut else np.ones(len(cut.rows), np.int64)
            usable = judged.verdicts == USABLE
            kept, filled = kept + int(amounts[usable].sum()), filled + judged.filled
            for verdict in np.unique(judged.verdicts[~usable]):
                at = judged.verdicts == verdict
                lost = int(amounts[at].sum())
                rejects.add(REASONS[verdict], cut.items.filter(at), cut.rows[at], cut.group, amount=lost)
            if usable.any():
                self._extents.append(np.column_stack([*judged.usable.ends(), judged.usable.lengths]))
                yield Batch(judged.curves, cut.items if usable.all() else cut.items.filter(usable), cut.group)
        self.cutter.repeats.stop_if_mixed()
        rejects.stop_if_most(kept, "readings" if plan.is_cut else "curves")
        survey.reject_strays(self.cutter.count)
        survey.notes += self.cutter.repeats.notes()
        if outside := self.cutter.outside_frame:
            others = f"at times of the {plan.options.period} that the other curves do not reach"
            survey.notes.append(f"Left out {counted(outside, 'reading')} {others}.")
        if filled:
            survey.notes.append(f"Interpolated {counted(filled, 'missing reading')}.")

    def _judge(self, cut: Cut) -> tuple[Cut, Judged]:
        return cut, judge(cut.pieces, self.plan.options.max_gap)

    def axis(self) -> Axis:
        extents, unit = np.concatenate(self._extents), self.plan.unit
        ends, lengths = extents[:, :2], extents[:, 2]
        if self.cutter.frame:
            first, last, step = self.cutter.frame
            steps = max(round((last - first) / step) + 1, 2)
            return Axis("hour", first / HOUR, last / HOUR, steps if steps <= 2 * lengths.max() else None)
        if window := self.plan.options.window:
            return Axis("sample", 0, window - 1, window)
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
