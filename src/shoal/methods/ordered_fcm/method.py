"""Ordered fuzzy c-means: splits sequences into phases that follow each other."""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from shoal.counts import ClusterCount
from shoal.engine.runner import Runner
from shoal.errors import InputError
from shoal.methods.base import RandomState, Variant
from shoal.methods.ordered_fcm import patent, refined
from shoal.methods.ordered_fcm.model import AnyPhaseModel
from shoal.methods.ordered_fcm.patterns import BINS, SHORTEST_BINS
from shoal.methods.ordered_fcm.stored import read_ordered_fcm, write_ordered_fcm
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
    features : what tells phases apart: "level" (and spread), "pattern", or "auto".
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
        min_length: Annotated[int, Field(ge=1)] | None = None,
        random_state: RandomState = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.fuzzifier = fuzzifier
        self.variant = variant
        self.features = features
        self.min_length = min_length
        self.random_state = random_state

    def write_model(self, model: AnyPhaseModel) -> Stored:
        return write_ordered_fcm(model)

    def read_model(self, stored: Stored) -> AnyPhaseModel:
        return read_ordered_fcm(stored)

    def fit_blocks(self, sequences: Sequences, run: Runner) -> PhaseFit[AnyPhaseModel]:
        method = self.checked()
        count = method.count
        min_length = method.min_length
        fuzzifier = method.fuzzifier
        seed = method.seed
        shortest = min_length or 1
        require_samples(sequences, method.counts.start, shortest)
        if method.variant == "patent" and count:
            return patent.split(sequences, run, count=count, fuzzifier=fuzzifier, shortest=shortest)
        too_many = method.features == "auto" and method.counts.start > BINS // SHORTEST_BINS
        features = "level" if too_many else method.features
        analysis = refined.analyse(sequences, run, features=features, min_length=min_length, seed=seed)
        start = refined.find_initial_split(analysis, run, count=count, min_length=min_length)
        if count is None and method.n_clusters != "auto" and len(start.splits[0]) - 1 not in method.counts:
            count = int(np.clip(len(start.splits[0]) - 1, method.counts.start, method.counts[-1]))
            start = refined.find_initial_split(analysis, run, count=count, min_length=min_length)
        metrics, notes = refined.evidence(analysis, start, count)
        fit: PhaseFit[AnyPhaseModel]
        if method.variant == "patent":
            fit = patent.split(sequences, run, count=len(start.splits[0]) - 1, fuzzifier=fuzzifier, shortest=shortest)
            text = "The patent has no rule for the number of segments, so the refined variant's was used."
            notes = [Note("count", text)]
        else:
            shortest = refined.shortest_segment(count, min_length)
            fit = refined.fit_phases(sequences, analysis, start, run, fuzzifier=fuzzifier, shortest=shortest, seed=seed)
        return replace(fit, metrics=metrics + fit.metrics, notes=notes + _missing_phases(fit))

    def predict_blocks(self, model: AnyPhaseModel, sequences: Sequences, run: Runner) -> PhaseFit[AnyPhaseModel]:
        width = sequences.samples[0].matrix.shape[1] if sequences.samples.n_rows else 0
        if width != model.columns:
            raise InputError(f"the sequences have {width} columns, and the model {model.columns}")
        fit: PhaseFit[AnyPhaseModel]
        if isinstance(model, patent.PatentModel):
            fit = patent.split_like(model, sequences, run)
        else:
            fit = refined.predict_phases(model, sequences, run)
        return replace(fit, notes=_missing_phases(fit))


def _missing_phases(fit: PhaseFit[AnyPhaseModel]) -> list[Note]:
    held = np.unique_counts(fit.segments.sequence).counts
    lacking = np.count_nonzero(held < fit.model.count)
    return [Note("count", f"Some phases are absent from {lacking:,} of {len(held):,} sequences.")] if lacking else []
