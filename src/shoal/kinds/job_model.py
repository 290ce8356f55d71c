"""A job's stored model: the method's own, with all that comes before and after it."""

from typing import Any, Literal, overload

import numpy as np

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.records import record
from shoal.engine.runner import Runner
from shoal.errors import InputError
from shoal.kinds.base import Kind
from shoal.kinds.curves import CurveKind
from shoal.kinds.points import PointKind
from shoal.kinds.sequences import SequenceKind
from shoal.kinds.vitals import IdLevels, Vitals
from shoal.methods.base import Method
from shoal.methods.curves import CurveMethod, CurveModel, PointsOfCurves
from shoal.methods.points import NumberedModel, PointMethod
from shoal.methods.registry import METHODS
from shoal.methods.results import Assignment, Fit
from shoal.methods.sequences import SequenceMethod
from shoal.numerics.moments import quantiles_by_label
from shoal.numerics.prepare.table import TableScaling
from shoal.schemas.reading import KindName
from shoal.schemas.recipe import Recipe


@record
class Start:
    """What a fit started from, so that a rerun can start from the same."""

    digest: str  # Of the sample that the live model was asked about.
    labels: np.ndarray | None  # Its answers. None for a fresh start.


@record
class UsualSegments:
    """What a fit's segments were like. The arrays are (labels, columns + 1), with the duration last."""

    labels: np.ndarray  # Those that had enough segments.
    centre: np.ndarray
    scale: np.ndarray  # Between segments,
    spread: np.ndarray  # and within one.

    @classmethod
    def unknown(cls, columns: int) -> "UsualSegments":
        return cls(np.empty(0, np.int64), *np.empty((3, 0, columns + 1)))


@record
class JobModel:
    kind: KindName
    method: str
    method_named: bool  # False when Shoal chose it from the data.
    params: dict[str, Any]
    options: dict[str, Any]  # How the input was read.
    recipe: Recipe
    columns: list[str]
    scaling: TableScaling | None
    fitted: object  # The method's own model, whose type follows from `kind` and `method`.
    shares: np.ndarray  # Of the training items, by label.
    usual_misfit: np.ndarray  # By label, then for unassigned items: above it an item is novel.
    start: Start | None = None
    usual_segments: UsualSegments | None = None
    vitals: Vitals | None = None
    id_levels: IdLevels | None = None


@record
class Probe:
    """Some of a fit's items, kept to ask the previous model about."""

    values: np.ndarray  # In the user's units.
    labels: np.ndarray
    offsets: np.ndarray | None = None  # Where each sequence starts.


@overload
def build_method(kind: Literal["points"], method: str, params: dict[str, Any]) -> PointMethod[object]: ...
@overload
def build_method(kind: Literal["curves"], method: str, params: dict[str, Any]) -> CurveMethod[object]: ...
@overload
def build_method(kind: Literal["segment"], method: str, params: dict[str, Any]) -> SequenceMethod[object]: ...
@overload
def build_method(kind: str, method: str, params: dict[str, Any]) -> Method[Any]: ...
def build_method(kind: str, method: str, params: dict[str, Any]) -> Method[Any]:
    """`params` may be text, as `--set` gives them."""
    chosen = METHODS[method].load()
    if "n_clusters" in params and "n_clusters" not in chosen.parameter_names():
        raise InputError(f"{method} finds the number of clusters itself: leave out --clusters")
    if kind != "curves" or not issubclass(chosen, PointMethod):
        return chosen(**chosen.parse_params(params))
    outer = {name: value for name, value in params.items() if name in ("length", "normalize")}
    inner = {name: value for name, value in params.items() if name not in outer}
    return PointsOfCurves(chosen(**chosen.parse_params(inner)), **PointsOfCurves.parse_params(outer))


def kind_of(model: JobModel) -> Kind:
    """What prepares new rows as the fit's were."""
    if model.kind == "curves":
        assert isinstance(model.fitted, NumberedModel) and isinstance(model.fitted.model, CurveModel)
        return CurveKind(model.fitted.model.length)
    if model.kind == "segment":
        return SequenceKind()
    assert model.scaling is not None
    return PointKind(model.scaling, model.scaling)


def apply_model(model: JobModel, rows: Blocks[Rows], offsets: np.ndarray | None, run: Runner) -> Fit[object]:
    """Label the result of the kind's `to_rows`."""
    method = build_method(model.kind, model.method, {})
    return kind_of(model).predict(method, model.fitted, rows, offsets, run)


def usual_misfit(misfit: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """A bound that about one ordinary item in a thousand passes, from a sample of each cluster."""

    def bounds(groups: np.ndarray, count: int) -> np.ndarray:
        middle, high = np.nan_to_num(quantiles_by_label(misfit[:, None], groups, count, [0.5, 0.95])[..., 0])
        return high + 2 * np.where(high > middle, high - middle, high / 2)

    overall = max(float(bounds(np.minimum(labels, 0), 1)[0]), 1e-6 * float(misfit.max(initial=0)), 1e-12)
    own = bounds(labels, count)
    # A few items say little about a tail, and identical ones nothing.
    own = np.where(np.bincount(labels + 1, minlength=count + 1)[1:] >= 30, own, np.maximum(own, overall))
    return np.append(np.where(own > 0, own, overall), overall)


def novelty(assignment: Assignment, usual: np.ndarray) -> np.ndarray:
    """1 or more for an item unlike any cluster."""
    score = np.minimum(assignment.misfit / usual[assignment.labels], 1e30)
    return np.where(assignment.labels < 0, np.maximum(score, 1), score).astype(np.float32)


def comparable(old: JobModel, new: JobModel) -> bool:
    """Whether the old model can speak about the new one's data."""

    def identity(model: JobModel) -> tuple[Any, ...]:
        framing = [bool(model.options.get("lat")), model.options.get("period"), model.options.get("window")]
        return model.kind, sorted(name.casefold() for name in model.columns), framing

    # Shoal's own choice may change as the input grows, and that must not cost a job its numbers.
    same_method = old.method == new.method or not (old.method_named or new.method_named)
    return same_method and identity(old) == identity(new)


def asked_alike(old: JobModel, new: JobModel) -> bool:
    """Whether the two were fitted with the same options."""

    def asked(model: JobModel) -> tuple[Any, ...]:
        method = model.method if model.method_named or model.kind != "points" else None
        counts = model.params.get("n_clusters", "auto"), model.params.get("states"), model.params.get("size", 0)
        return model.kind, model.options, kind_of(model).stored_options(), method, counts

    # Shoal's choice of method, and a later release, may bring other parameters.
    shared = old.params.keys() & new.params.keys()
    return asked(old) == asked(new) and all(old.params[name] == new.params[name] for name in shared)


def column_places(wanted: list[str], columns: list[str]) -> list[int]:
    """Where each wanted column is: under its own name, or else under a free one that differs only in case."""
    exact = {name: place for place, name in enumerate(columns)}
    respelt: dict[str, list[int]] = {}
    for name in sorted(exact.keys() - set(wanted)):
        respelt.setdefault(name.casefold(), []).append(exact[name])
    return [exact[name] if name in exact else respelt[name.casefold()].pop(0) for name in wanted]


def ask_model(model: JobModel, values: np.ndarray, columns: list[str], offsets: np.ndarray | None = None) -> Assignment:
    """Its verdict on a sample of another fit's rows, whose `columns` may be in another order."""
    kind = kind_of(model)
    rows = kind.to_rows(
        kind.from_probe(np.ascontiguousarray(values[:, column_places(model.columns, columns)])), Runner()
    )
    blocks = list(apply_model(model, rows, offsets, Runner()).assignments)
    return Assignment(
        *(np.concatenate(parts) for parts in zip(*(vars(block).values() for block in blocks), strict=True))
    )
