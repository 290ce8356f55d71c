"""Ordered fuzzy c-means: splits sequences into phases that follow each other."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from shoal.methods import ordered_fcm_patent as patent
from shoal.methods.base import ClusterCount, RandomState, Variant
from shoal.methods.results import Assignment, ranked
from shoal.methods.sequences import Memberships, PhaseFit, SequenceMethod, Sequences, list_segments
from shoal.numerics.blocks import Blocks
from shoal.numerics.runner import Runner


class OrderedFuzzyCMeans(SequenceMethod):
    def __init__(
        self,
        n_clusters: ClusterCount = "auto",
        fuzzifier: Annotated[float, Field(ge=1, le=100)] = 2.0,
        *,
        variant: Variant = "refined",
        features: Literal["auto", "level", "pattern"] = "auto",
        min_length: Annotated[int, Field(ge=1)] | None = None,
        random_state: RandomState = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.fuzzifier = fuzzifier
        self.variant = variant
        self.features = features
        self.min_length = min_length
        self.random_state = random_state

    def fit_blocks(self, sequences: Sequences, run: Runner) -> PhaseFit:
        method = self.checked()
        return _run_patent(sequences, run, method.count or 3, method.fuzzifier, method.min_length or 1, None)

    def predict_blocks(self, model: Any, sequences: Sequences, run: Runner) -> PhaseFit:
        return _run_patent(
            sequences, run, len(model.centres), model.fuzzifier, model.min_length, model.centres
        )


def _run_patent(
    sequences: Sequences,
    run: Runner,
    count: int,
    fuzzifier: float,
    min_length: int,
    centres: np.ndarray | None,
) -> PhaseFit:
    values = run(patent.fill_gaps, sequences.samples, sequences.offsets)
    bounds = run(patent.split_by_path_length, values, sequences.offsets, count=count, min_length=min_length)
    swept = run(patent.sweep_samples, values, bounds, fuzzifier=fuzzifier, min_length=min_length)
    if centres is None:
        centres = run(patent.average_phases, values, swept, fuzzifier=fuzzifier)
    whole, shared, zones = run(patent.assign_swept, values, swept, centres)
    sizes = sequences.samples.sizes
    parts = [slice(stop - size, stop) for stop, size in zip(np.cumsum(sizes), sizes, strict=True)]
    return PhaseFit(
        patent.PatentModel(centres, fuzzifier, min_length),
        Blocks([Assignment(whole.labels[p], whole.confidence[p], whole.misfit[p]) for p in parts], sizes),
        ranked("objective", swept.objective, first=0),
        segments=list_segments(swept.bounds, zones),
        memberships=Blocks([Memberships(shared.other[p], shared.share[p]) for p in parts], sizes),
    )
