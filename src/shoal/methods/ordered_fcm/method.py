"""Ordered fuzzy c-means: splits sequences into phases that follow each other."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from shoal.counts import ClusterCount, as_range
from shoal.engine.runner import Runner
from shoal.errors import InputError
from shoal.methods.base import RandomState, Variant
from shoal.methods.ordered_fcm import patent, refined
from shoal.methods.ordered_fcm.analysis import (
    Analysis,
    InitialSplit,
    analyse,
    find_initial_split,
    method_note,
    shortest_segment,
)
from shoal.methods.ordered_fcm.assigning import assign_phases
from shoal.methods.ordered_fcm.model import AnyPhaseModel
from shoal.methods.ordered_fcm.patterns import BINS, SHORTEST_BINS
from shoal.methods.ordered_fcm.readings import read_sequences
from shoal.methods.ordered_fcm.stored import read_ordered_fcm, write_ordered_fcm
from shoal.methods.results import ranked
from shoal.methods.sequences import PhaseFit, SequenceMethod, Sequences, require_samples
from shoal.methods.tags import Stored
from shoal.notes import Note

Features = Literal["auto", "level", "pattern"]


class OrderedFcmMethod(SequenceMethod[AnyPhaseModel]):
    """Splits sequences into numbered phases. A sample belongs to one phase, or to two adjacent ones.

    Parameters
    ----------
    n_clusters : the number of phases, a range such as "4-8", or "auto", which may find 1.
    fuzzifier : 1 gives hard memberships; more shares the samples in a transition more evenly.
    variant : "refined", or "patent" for the method of CN105404892 as written.
    features : what tells phases apart: "level" (with slope and spread), "pattern", or "auto".
    states : a count, a range or "auto", to give segments that are alike one label. None gives each phase its own.
    min_length : the fewest samples in a segment.
    random_state : seeds the choice of windows when looking for patterns.
    """

    def __init__(
        self,
        n_clusters: ClusterCount = "auto",
        fuzzifier: Annotated[float, Field(ge=1, le=10)] = 2.0,
        *,
        variant: Variant = "refined",
        features: Features = "auto",
        states: ClusterCount | None = None,
        min_length: Annotated[int, Field(ge=1)] | None = None,
        random_state: RandomState = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.fuzzifier = fuzzifier
        self.variant = variant
        self.features = features
        self.states = states
        self.min_length = min_length
        self.random_state = random_state

    def write_model(self, model: AnyPhaseModel) -> Stored:
        return write_ordered_fcm(model)

    def read_model(self, stored: Stored) -> AnyPhaseModel:
        return read_ordered_fcm(stored)

    def fit_blocks(self, sequences: Sequences, run: Runner) -> PhaseFit[AnyPhaseModel]:
        method = self.checked()
        require_samples(sequences, method.counts.start, method.min_length or 1)
        fit = method._fit_as_written(sequences, run) if method.variant == "patent" else method._fit(sequences, run)
        return replace(fit, notes=fit.notes + _missing_phases(fit))

    def _analyse(self, sequences: Sequences, run: Runner) -> Analysis:
        too_many = self.features == "auto" and self.counts.start > BINS // SHORTEST_BINS
        features, counted = "level" if too_many else self.features, self.n_clusters != "auto"
        return analyse(sequences, run, features=features, counted=counted, min_length=self.min_length, seed=self.seed)

    def _split_examples(self, found: Analysis, run: Runner) -> tuple[InitialSplit, int | None]:
        """Also the count, if that is not the one that the examples suggest."""
        count = self.count
        start = find_initial_split(found, run, count=count, min_length=self.min_length)
        if self.n_clusters != "auto" and len(start.splits[0]) - 1 not in self.counts:
            count = int(np.clip(len(start.splits[0]) - 1, self.counts.start, self.counts[-1]))
            start = find_initial_split(found, run, count=count, min_length=self.min_length)
        return start, count

    def _fit_as_written(self, sequences: Sequences, run: Runner) -> PhaseFit[AnyPhaseModel]:
        if self.states is not None:
            raise InputError("the patent has no states: leave out --states or --variant patent")
        split = partial(patent.split, sequences, run, fuzzifier=self.fuzzifier, shortest=self.min_length or 1)
        if self.count:
            return split(count=self.count)
        start, count = self._split_examples(self._analyse(sequences, run), run)
        fit = split(count=len(start.splits[0]) - 1)
        note = Note("count", "The patent has no rule for the number of segments, so the refined variant's was used.")
        return replace(fit, metrics=([] if count else ranked("count_score", start.scores)) + fit.metrics, notes=[note])

    def _fit(self, sequences: Sequences, run: Runner) -> PhaseFit[AnyPhaseModel]:
        found, offsets = self._analyse(sequences, run), sequences.offsets
        states = None if self.states is None else as_range(self.states)
        start, count = (None, None) if found.episodes else self._split_examples(found, run)
        shared: dict[str, Any] = {"fuzzifier": self.fuzzifier, "seed": self.seed}
        shared["shortest"] = shortest_segment(count, self.min_length)
        if start is None:
            return replace(refined.fit_episodes(found, offsets, states, run, **shared), notes=[method_note(found)])
        if states is None or self.n_clusters != "auto":
            fit = refined.fit_phases(found, offsets, start, states, run, **shared)
            return replace(
                fit, metrics=[] if count else ranked("count_score", start.scores), notes=[method_note(found)]
            )
        splits = start.own_splits
        if sum(len(edges) - 1 for edges in splits) < states.start:
            splits = find_initial_split(found, run, count=states.start, min_length=self.min_length).splits[:1]
        return replace(refined.fit_states(found, offsets, splits, states, run, **shared), notes=[method_note(found)])

    def predict_blocks(self, model: AnyPhaseModel, sequences: Sequences, run: Runner) -> PhaseFit[AnyPhaseModel]:
        width = sequences.samples[0].matrix.shape[1] if sequences.samples.n_rows else 0
        if width != model.columns:
            raise InputError(f"the sequences have {width} columns, and the model {model.columns}")
        fit: PhaseFit[AnyPhaseModel]
        if isinstance(model, patent.PatentModel):
            fit = patent.split_like(model, sequences, run)
        else:
            fit = assign_phases(model, sequences.offsets, read_sequences(sequences, model.calibration, run), None, run)
        return replace(fit, notes=_missing_phases(fit))


def _missing_phases(fit: PhaseFit[AnyPhaseModel]) -> list[Note]:
    if not isinstance(fit.model, patent.PatentModel) and fit.model.order != "fixed":
        return []
    held = np.unique_counts(fit.segments.sequence).counts
    lacking = np.count_nonzero(held < fit.model.count)
    return [Note("count", f"Some phases are absent from {lacking:,} of {len(held):,} sequences.")] if lacking else []
