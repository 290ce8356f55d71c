"""Points: the rows of a table, compared after their columns are scaled."""

from functools import partial

import numpy as np

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.records import record
from shoal.engine.runner import Runner
from shoal.kinds.base import Kind
from shoal.methods.points import NumberedModel, PointMethod
from shoal.methods.results import Fit
from shoal.notes import Note
from shoal.numerics.prepare.auto_scaling import ScalingChoices
from shoal.numerics.prepare.scaling import Scaling
from shoal.numerics.prepare.table import (
    ScaleMode,
    TableScaling,
    UnitLength,
    learn_table_scaling,
    sample_table,
    scale_table,
)
from shoal.schemas.recipe import Recipe
from shoal.wording import listed


@record
class PointKind(Kind):
    item_noun = "point"

    scaling: TableScaling
    scored_in: TableScaling  # The default scaling, whichever was asked for, so that any two fits' scores compare.

    @property
    def geographic(self) -> bool:
        return isinstance(self.scaling.rule, Scaling) and self.scaling.rule.geographic

    def stored_scaling(self) -> TableScaling:
        return self.scaling

    def stored_options(self) -> dict[str, str]:
        if isinstance(rule := self.scaling.rule, Scaling):
            return {"scale": "standard" if rule.standard else "none"}
        return {"scale": "cosine" if isinstance(rule, UnitLength) else "auto"}

    def scaled(self, rows: Blocks[Rows], run: Runner) -> Blocks[Rows]:
        return run.map(scale_table, rows, self.scaling)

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
        return scale_table(sample, self.scored_in)


def _source_columns(recipe: Recipe) -> np.ndarray:
    """For each clustered column, the place of the input's column that it came of."""
    return np.repeat(np.arange(len(recipe.values)), [len(recipe.levels.get(name, [name])) for name in recipe.values])


def _say_choices(choices: ScalingChoices, recipe: Recipe) -> str:
    sources = _source_columns(recipe)
    sentences = ["Gave each column the same spread, and drew in far values."]
    if len(choices.in_proportion):
        sentences = [f"Kept {len(choices.in_proportion):,} columns in proportion, since they seem to share a unit."]
    said = [
        (choices.logarithmic, "Put {} on a logarithmic scale, for their skew."),
        (choices.lightened, "Gave less weight to the flags or codes {}, which the other columns hardly bear out."),
        (choices.unrelated, "Gave no weight to the flags or codes {}, which are unrelated to the other columns."),
    ]
    for columns, sentence in said:
        # A text column is named only if that holds for all its categories.
        whole = np.bincount(sources[columns], minlength=len(recipe.values)) == np.bincount(sources)
        if whole.any():
            sentences.append(sentence.format(listed([recipe.values[place] for place in np.flatnonzero(whole)])))
    return " ".join(sentences)


def learn_point_kind(
    points: Blocks[Rows], recipe: Recipe, run: Runner, *, mode: ScaleMode, geographic: bool
) -> tuple[PointKind, list[Note]]:
    """Learn the scaling, and say what it does."""
    default: ScaleMode = "cosine" if recipe.embedding else "auto"
    mode = default if mode == "auto" else mode
    learn = partial(
        learn_table_scaling,
        points,
        sample_table(points, run),
        run,
        geographic=geographic,
        sources=_source_columns(recipe),
    )
    scaling, choices = learn(mode=mode)
    notes = [] if choices is None else [Note("method", _say_choices(choices, recipe))]
    if mode == "cosine":
        notes = [Note("method", "Rows were compared by the cosine of their angle.")]
    return PointKind(scaling, scaling if mode == default else learn(mode=default)[0]), notes
