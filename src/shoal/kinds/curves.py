"""Curves: resampled to one length, and compared by shape."""

import numpy as np

from shoal.engine.blocks import Blocks, Curves, Rows
from shoal.engine.records import record
from shoal.engine.runner import Runner
from shoal.kinds.base import Kind
from shoal.methods.curves import CurveMethod, CurveModel
from shoal.methods.points import NumberedModel
from shoal.methods.results import Fit
from shoal.numerics.prepare.normalise import normalise
from shoal.numerics.prepare.resample import resample_blocks


@record
class CurveKind(Kind):
    item_noun = "curve"
    has_shape = True

    length: int

    def to_rows(self, data: Blocks[Curves], run: Runner) -> Blocks[Rows]:
        return resample_blocks(data, run, length=self.length)

    def from_probe(self, values: np.ndarray) -> Blocks[Curves]:
        count, channels, points = values.shape
        end_to_end = values.transpose(0, 2, 1).reshape(-1, channels)
        return Blocks([Curves(end_to_end, np.arange(count + 1) * points)], [count])

    def predict(
        self,
        method: CurveMethod[object],
        fitted: NumberedModel[CurveModel[object]],
        rows: Blocks[Rows],
        offsets: np.ndarray | None,
        run: Runner,
    ) -> Fit[object]:
        return Fit(fitted, method.predict_blocks(fitted, rows, run))

    def as_compared(self, sample: Rows) -> Rows:
        return normalise(sample, mode="center-unit")
