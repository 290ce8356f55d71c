"""What every method hands back."""

from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from shoal.engine.blocks import Blocks
from shoal.engine.records import record
from shoal.notes import Note

Model = TypeVar("Model")
Model_co = TypeVar("Model_co", covariant=True)  # For what only holds a model.


@record
class Assignment:
    """The verdict on one block of items."""

    labels: np.ndarray  # (n,) int32; -1 is unassigned
    confidence: np.ndarray  # (n,) float32 from 0 (a toss-up, or unassigned) to 1
    # (n,) float32, finite and at least 0: how far the item lies from what the model has seen, on any scale.
    # The novelty score is this over its usual size in the item's cluster.
    misfit: np.ndarray


@record
class Metric:
    """One row of the `metrics` table.

    Shared names: `eigenvalue` (position: rank from 1) and `count_score` (position: the count; the highest wins).
    """

    name: str
    value: float
    position: int | None = None


class Candidate(NamedTuple):
    """A proposed partition as the chooser scored it."""

    method: str
    proposal: str
    n_clusters: int
    chosen: bool
    score: float
    parts: dict[str, float]  # Of the score, by their columns in the `candidates` table.


@dataclass(frozen=True)
class Fit(Generic[Model_co]):
    model: Model_co  # A record, small beside the data: all that `predict_steps` needs.
    assignments: Blocks[Assignment]
    metrics: list[Metric] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)  # What was chosen and why.
    candidates: list[Candidate] = field(default_factory=list)

    def with_model(self, model: Model, assignments: Blocks[Assignment] | None = None) -> "Fit[Model]":
        return Fit(model, assignments or self.assignments, self.metrics, self.notes, self.candidates)


def ranked(name: str, values: np.ndarray, first: int = 1) -> list[Metric]:
    return [Metric(name, float(value), position) for position, value in enumerate(values, first)]
