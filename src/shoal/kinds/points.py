"""Points: the rows of a table, compared after their columns are scaled."""

import numpy as np

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.records import record
from shoal.engine.runner import Runner
from shoal.kinds.base import Kind
from shoal.methods.points import NumberedModel, PointMethod
from shoal.methods.results import Fit
from shoal.numerics.prepare.scaling import Scaling, scale


@record
class PointKind(Kind):
    item_noun = "point"

    scaling: Scaling

    @property
    def geographic(self) -> bool:
        return self.scaling.geographic

    def stored_scaling(self) -> Scaling:
        return self.scaling

    def stored_options(self) -> dict[str, str]:
        return {"scale": "standard" if self.scaling.standard else "none"}

    def scaled(self, rows: Blocks[Rows], run: Runner) -> Blocks[Rows]:
        return run.map(scale, rows, self.scaling)

    def predict(
        self,
        method: PointMethod[object],
        fitted: NumberedModel[object],
        rows: Blocks[Rows],
        offsets: np.ndarray | None,
        run: Runner,
    ) -> Fit[object]:
        return Fit(fitted, method.predict_blocks(fitted, self.scaled(rows, run), run))

    def as_compared(self, sample: Rows) -> Rows:
        return scale(sample, self.scaling)
