"""Puts sequences in a random order that their content decides, so that the input's order cannot matter."""

import numpy as np

from shoal.engine.blocks import Rows, block_starts
from shoal.engine.runner import Runner
from shoal.methods.sequences import Sequences
from shoal.numerics.sampling import hash_rows


def hash_sequences(block: Rows, start: int, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sequences in this block, and for each the sum of a hash of its samples and their places in it."""
    rows = start + np.arange(len(block.values))
    owners = offsets.searchsorted(rows, side="right") - 1
    hashes = hash_rows(np.column_stack([block.matrix, rows - offsets[owners]]), 0)
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    return owners[firsts], np.add.reduceat(hashes, firsts)


def rank_sequences(sequences: Sequences, run: Runner) -> np.ndarray:
    """The sequences' numbers, by the hash of their samples."""
    samples, offsets = sequences.samples, sequences.offsets
    hashes = np.zeros(len(offsets) - 1, np.uint64)
    if len(hashes) > 1:
        for owners, sums in run.map(hash_sequences, samples, block_starts(samples), offsets):
            hashes[owners] += sums
    return np.argsort(hashes, kind="stable")


def locate_rows(places: np.ndarray, offsets: np.ndarray, ranking: np.ndarray) -> np.ndarray:
    """The rows that would be at `places` if the sequences were laid end to end as ranked."""
    stops = np.diff(offsets)[ranking].cumsum()
    ranks = stops.searchsorted(places, side="right")
    return offsets[ranking[ranks] + 1] - (stops[ranks] - places)
