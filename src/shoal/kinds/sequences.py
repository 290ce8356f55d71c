"""Sequences: samples in time order, which the method takes as they were read."""

import numpy as np

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.records import record
from shoal.engine.runner import Runner
from shoal.kinds.base import Kind
from shoal.methods.results import Fit
from shoal.methods.sequences import SequenceMethod, Sequences


def as_sequences(rows: Blocks[Rows], offsets: np.ndarray | None) -> Sequences:
    assert offsets is not None, "the reader and a probe both say where sequences start"
    return Sequences(rows, offsets)


@record
class SequenceKind(Kind):
    item_noun = "sample"
    cluster_noun = "phase"
    in_sequence = True

    def predict(
        self,
        method: SequenceMethod[object],
        fitted: object,
        rows: Blocks[Rows],
        offsets: np.ndarray | None,
        run: Runner,
    ) -> Fit[object]:
        return method.predict_blocks(fitted, as_sequences(rows, offsets), run)

    def as_compared(self, sample: Rows) -> None:
        """Two phases may look alike, so distances do not score them."""
        return None
