"""The whole preparation of a table's rows: one of the ways to scale them, and then the filling of blank cells."""

from typing import Literal

import numpy as np

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.records import record
from shoal.engine.runner import Runner
from shoal.numerics.graph.affinity import evidence_weights
from shoal.numerics.prepare.auto_scaling import AutoScaling, ScalingChoices, learn_auto_scaling, scale_automatically
from shoal.numerics.prepare.blanks import fill_blanks, with_medians
from shoal.numerics.prepare.normalise import normalise
from shoal.numerics.prepare.scaling import Scaling, learn_scaling, scale
from shoal.numerics.sampling import Sample, draw_sample

ScaleMode = Literal["auto", "standard", "none", "cosine"]

SAMPLE_ROWS = 10_000
SAMPLE_CELLS = 1 << 21
DONORS = 500  # Enough to lie in every cluster that is not tiny,
DONOR_CELLS = 1 << 15  # and few enough to store with each model.


@record
class UnitLength:
    """Rows scaled to length 1, whose distances then follow their cosines."""


@record
class TableScaling:
    rule: AutoScaling | Scaling | UnitLength
    donors: np.ndarray  # (m, d) rows with scaled columns, which lend their values to blank cells


def _scale_columns(block: Rows, rule: AutoScaling | Scaling | UnitLength) -> Rows:
    if isinstance(rule, AutoScaling):
        return scale_automatically(block, rule)
    return scale(block, rule) if isinstance(rule, Scaling) else block


def scale_table(block: Rows, scaling: TableScaling) -> Rows:
    filled = fill_blanks(_scale_columns(block, scaling.rule), scaling.donors)
    if isinstance(scaling.rule, UnitLength):
        return Rows(normalise(Rows(filled.values[:, None]), mode="unit").matrix, block.weights)
    return filled


def choose_donors(sample: Sample, rule: AutoScaling | Scaling | UnitLength) -> TableScaling:
    """The sampled rows with the fewest blanks."""
    count = int(np.clip(DONOR_CELLS // sample.values.shape[1], 1, DONORS))
    fullest = np.argsort(np.isnan(sample.values).sum(axis=1), kind="stable")[:count]
    return TableScaling(rule, _scale_columns(Rows(with_medians(sample.values)[fullest]), rule).values)


def learn_automatic_rule(sample: Sample, sources: np.ndarray) -> tuple[AutoScaling, ScalingChoices]:
    repeats = np.maximum(np.rint(evidence_weights(sample.weights)), 1).astype(np.int64)
    return learn_auto_scaling(np.repeat(with_medians(sample.values), repeats, axis=0), sources)


def sample_table(points: Blocks[Rows], run: Runner) -> Sample:
    """Whatever the job's seed, so that every fit of one input has the same space."""
    return draw_sample(
        points, run, size=int(np.clip(SAMPLE_CELLS // points[0].values.shape[1], 200, SAMPLE_ROWS)), seed=0
    )


def learn_table_scaling(
    points: Blocks[Rows], sample: Sample, run: Runner, *, mode: ScaleMode, geographic: bool, sources: np.ndarray
) -> tuple[TableScaling, ScalingChoices | None]:
    """`sources` is (d,), and equal for the flags of one text column. Beside places, auto is standard."""
    rule: AutoScaling | Scaling | UnitLength
    choices = None
    if mode == "cosine":
        rule = UnitLength()
    elif mode == "auto" and not geographic:
        rule, choices = run(learn_automatic_rule, sample, sources)
    else:
        rule = learn_scaling(points, run, standard=mode != "none", geographic=geographic)
    return run(choose_donors, sample, rule), choices
