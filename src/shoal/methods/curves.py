"""The base of methods that cluster curves: resampling, normalising, and the group of flat curves."""

from dataclasses import replace
from typing import Annotated, Any, Generic, Self

import numpy as np
from pydantic import Field

from shoal.counts import as_count
from shoal.engine.blocks import Blocks, Curves, Rows
from shoal.engine.records import record
from shoal.engine.runner import Runner
from shoal.errors import InputError
from shoal.methods.base import Method
from shoal.methods.points import (
    NumberedModel,
    PointMethod,
    count_distinct,
    number_by_size,
    number_clusters,
    read_numbered,
    require_items,
    write_numbered,
)
from shoal.methods.results import Assignment, Fit, Model, Model_co
from shoal.methods.tags import Stored, require_tag
from shoal.notes import Note
from shoal.numerics.prepare.normalise import Normalisation, normalise

MAX_LENGTH = 1_000_000
MAX_STRETCH = 8  # Resampling multiplies the data by at most this, however long its longest curve.

Length = Annotated[int, Field(ge=2, le=MAX_LENGTH)] | None


@record
class CurveModel(Generic[Model_co]):
    model: Model_co | None  # None when every curve was flat.
    length: int
    channels: int
    flat_apart: bool  # False when one cluster was asked for.
    normalisation: Normalisation
    precise: bool  # Whether normalised curves stay float64.


@record
class Earlier:
    """A sample of a refit's curves, as the live model labels them."""

    curves: np.ndarray  # Resampled, in the user's units.
    labels: np.ndarray  # -1 for a curve unlike any of its clusters.


def only_shaped(curves: Rows, normalised: Rows) -> Rows:
    return Rows(curves.values, normalised.weights)


def set_flat_apart(shaped: Assignment | None, curves: Rows, normalised: Rows, *, apart: bool) -> Assignment:
    """Label flat curves 0, unusable ones -1, and the rest from 1 if they are kept `apart`."""
    usable, has_shape = curves.weights_or_ones() > 0, normalised.weights_or_ones() > 0
    if shaped is None:
        ones = np.ones(len(usable), np.float32)
        shaped = Assignment(np.full(len(usable), -1, np.int32), ones, ones)
    labels = np.where(has_shape, shaped.labels + (apart & (shaped.labels >= 0)), usable.astype(np.int32) - 1)
    confidence = np.where(has_shape, shaped.confidence, np.float32(1))
    return Assignment(labels.astype(np.int32), confidence, np.where(has_shape, shaped.misfit, np.float32(0)))


def _count_weighted(blocks: Blocks[Rows]) -> int:
    return sum(int(np.count_nonzero(block.weights_or_ones())) for block in blocks)


class CurveMethod(Method[NumberedModel[CurveModel[Model]]]):
    """A subclass writes `run_steps`, `predict_steps`, `write_own` and `read_own`, as for points.

    Their blocks are normalised, (n, channels, length). Flat and unusable curves are zeros of weight 0, and
    whatever label the subclass gives them is replaced. One that also needs the curves as they were, or starts from an
    earlier fit, writes `fit_shapes` and `label_shapes` in place of the first two.
    """

    length: Length
    normalize: Normalisation = "center-unit"
    variant: str = "refined"
    resumes = False  # Whether a refit starts from the live model.

    @property
    def sees_size(self) -> bool:
        """Whether curves that are equal once normalised can still be told apart."""
        return False

    def by_the_clock(self) -> Self:
        """The method for curves whose steps are times of day."""
        return self

    def fit_shapes(
        self, normalised: Blocks[Rows], curves: Blocks[Rows], earlier: Earlier | None, run: Runner
    ) -> Fit[Model]:
        return self.run_steps(normalised, run)

    def label_shapes(
        self, model: Model, normalised: Blocks[Rows], curves: Blocks[Rows], run: Runner
    ) -> Blocks[Assignment]:
        return self.predict_steps(model, normalised, run)

    def run_steps(self, curves: Blocks[Rows], run: Runner) -> Fit[Model]:
        raise NotImplementedError

    def predict_steps(self, model: Model, curves: Blocks[Rows], run: Runner) -> Blocks[Assignment]:
        raise NotImplementedError

    def write_own(self, model: Model) -> Stored:
        raise NotImplementedError

    def read_own(self, stored: Stored) -> Model:
        raise NotImplementedError

    def write_model(self, model: NumberedModel[CurveModel[Model]]) -> Stored:
        return write_numbered(model, self._write_curve_model)

    def read_model(self, stored: Stored) -> NumberedModel[CurveModel[Model]]:
        return read_numbered(stored, self._read_curve_model)

    def _write_curve_model(self, model: CurveModel[Model]) -> Stored:
        return {
            "tag": "curves/1",
            "model": None if model.model is None else self.write_own(model.model),
            "length": model.length,
            "channels": model.channels,
            "flat_apart": model.flat_apart,
            "normalisation": model.normalisation,
            "precise": model.precise,
        }

    def _read_curve_model(self, stored: Stored) -> CurveModel[Model]:
        require_tag(stored, "curves/1")
        return CurveModel(
            model=None if stored["model"] is None else self.read_own(stored["model"]),
            length=stored["length"],
            channels=stored["channels"],
            flat_apart=stored["flat_apart"],
            normalisation=stored["normalisation"],
            precise=stored["precise"],
        )

    def choose_length(self, curves: Blocks[Curves]) -> int:
        if self.length is not None:
            return int(self.length)
        longest = max(int(np.diff(block.offsets).max()) for block in curves)
        if longest > MAX_LENGTH:
            raise InputError(f"a curve has {longest:,} points and the limit is {MAX_LENGTH:,}: set a shorter length")
        mean = sum(len(block.values) for block in curves) / curves.n_rows
        return max(2, longest if self.variant == "patent" else min(longest, int(MAX_STRETCH * mean)))

    def fit_blocks(
        self, curves: Blocks[Rows], run: Runner, earlier: Earlier | None = None
    ) -> Fit[NumberedModel[CurveModel[Model]]]:
        """Fit resampled curves."""
        method = self.checked()
        precise = method.variant == "patent"
        normalised = run.map(normalise, curves, mode=method.normalize, precise=precise)
        usable, asked = _count_weighted(curves), method.counts
        flat = usable - _count_weighted(normalised)
        distinct = count_distinct(
            run.map(only_shaped, curves, normalised) if method.sees_size else normalised, asked.start
        )
        require_items(usable, asked.start, distinct + (flat > 0))
        apart = method.count != 1
        notes = []
        if apart and flat:
            notes.append(Note("count", f"Flat curves have no shape, so the {flat:,} found form one of the clusters."))
            method = method.with_counts(range(max(asked.start - 1, 1), asked[-1]))
        fit = method.fit_shapes(normalised, curves, earlier, run) if distinct else None
        assignments = run.map(set_flat_apart, fit.assignments if fit else None, curves, normalised, apart=apart)
        _, channels, length = curves[0].values.shape
        model = CurveModel(fit.model if fit else None, length, channels, apart, method.normalize, precise)
        whole = fit.with_model(model, assignments) if fit else Fit(model, assignments)
        return number_by_size(replace(whole, notes=whole.notes + notes), run)

    def predict_blocks(
        self, model: NumberedModel[CurveModel[Model]], curves: Blocks[Rows], run: Runner
    ) -> Blocks[Assignment]:
        fitted = model.model
        normalised = run.map(normalise, curves, mode=fitted.normalisation, precise=fitted.precise)
        shaped = None if fitted.model is None else self.label_shapes(fitted.model, normalised, curves, run)
        labelled = run.map(set_flat_apart, shaped, curves, normalised, apart=fitted.flat_apart)
        return run.map(number_clusters, labelled, model.numbers)

    def with_counts(self, counts: range) -> Self:
        return self.checked(n_clusters=as_count(counts))


def flatten_curves(curves: Rows) -> Rows:
    return Rows(curves.matrix, curves.weights)


class PointsOfCurves(CurveMethod[Model]):
    """Runs a point method on normalised curves."""

    # Not annotated as a PointMethod, since pydantic makes a rule of each annotation.
    def __init__(self, method: Any, *, length: Length = None, normalize: Normalisation = "center-unit") -> None:
        self.method: PointMethod[Model] = method
        self.length = length
        self.normalize = normalize

    def settings(self) -> dict[str, Any]:
        return self.method.settings() | {"length": self.length, "normalize": self.normalize}

    @property
    def counts(self) -> range:
        return self.method.counts

    def with_counts(self, counts: range) -> Self:
        return self.checked(method=self.method.checked(n_clusters=as_count(counts)))

    def run_steps(self, curves: Blocks[Rows], run: Runner) -> Fit[Model]:
        return self.method.checked().run_steps(run.map(flatten_curves, curves), run)

    def write_own(self, model: Model) -> Stored:
        return self.method.write_own(model)

    def read_own(self, stored: Stored) -> Model:
        return self.method.read_own(stored)

    def predict_steps(self, model: Model, curves: Blocks[Rows], run: Runner) -> Blocks[Assignment]:
        return self.method.predict_steps(model, run.map(flatten_curves, curves), run)
