"""Samples chosen by a hash of each row, so that row order, block cuts and repeats cannot matter."""

import numpy as np

from shoal.engine.blocks import Blocks, Rows
from shoal.engine.records import record
from shoal.engine.runner import Runner
from shoal.numerics.jit import kernel, read_only
from shoal.numerics.sums import pool_sums, rounded, sum_terms

LEAST_SHARE = 1e-200  # A lighter row is drawn as if it weighed this, so that every priority is finite.


@record
class Sample:
    """Distinct rows in a random order, so the first rows are a sample too."""

    values: np.ndarray  # shaped as the blocks' values
    weights: np.ndarray  # (n,) the weight of the input that each row stands for
    complete: bool  # whether every distinct row of positive weight is here


@record
class Candidates:
    values: np.ndarray
    weights: np.ndarray  # (n, 2, 1) sums over each row's repeats
    hashes: np.ndarray
    priorities: np.ndarray  # the lowest are taken
    passed_over: int


@kernel
def _hash_words(words: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
    """(n,) multilinear hashes of (n, w) uint32 `words`, with (w + 1,) odd `multipliers`."""
    hashes = np.empty(len(words), np.uint64)
    for row in range(len(words)):
        total = multipliers[-1]
        for column in range(words.shape[1]):
            total += np.uint64(words[row, column]) * multipliers[column]
        # The splitmix64 finaliser.
        total = (total ^ (total >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        total = (total ^ (total >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        hashes[row] = total ^ (total >> np.uint64(31))
    return hashes


def hash_rows(matrix: np.ndarray, seed: int) -> np.ndarray:
    """A uint64 for each row of a float matrix."""
    words = read_only(matrix).view(np.uint32)
    multipliers = np.random.default_rng(seed).integers(1 << 64, size=words.shape[1] + 1, dtype=np.uint64)
    with np.errstate(over="ignore"):
        return _hash_words(words, multipliers | np.uint64(1))


def uniform_draws(hashes: np.ndarray) -> np.ndarray:
    """Uniform in (0, 1]."""
    return ((hashes >> np.uint64(11)) + 1.0) * 2.0**-53


def total_weight_of(blocks: Blocks[Rows]) -> float:
    terms = (np.array([float(len(block.values))]) if block.weights is None else block.weights for block in blocks)
    return rounded(pool_sums(np.concatenate([sum_terms(weights[:, None]) for weights in terms]))).item()


def sample_rows(block: Rows, *, expected: float, total_weight: float, seed: int) -> Candidates:
    """Keep each row with probability `expected` times its share of the weight."""
    hashes = hash_rows(block.matrix, seed)
    weights = block.weights_or_ones()
    # Most rows fail even at the largest weight, which whole numbers can tell.
    limit = min(expected * max(weights.max() / total_weight, LEAST_SHARE), 1.0)
    near = np.flatnonzero(hashes <= np.uint64(min(int(limit * 2**64), 2**64 - 1)))
    near = near[weights[near] > 0]
    priorities = uniform_draws(hashes[near]) / np.maximum(weights[near] / total_weight, LEAST_SHARE)
    kept, priorities = near[priorities < expected], priorities[priorities < expected]
    passed_over = (len(weights) if block.weights is None else int(np.count_nonzero(weights))) - len(kept)
    sums = sum_terms(weights[kept, None], np.arange(len(kept)), len(kept))
    return _distinct([Candidates(block.values[kept], sums, hashes[kept], priorities, passed_over)])


def _distinct(parts: list[Candidates]) -> Candidates:
    hashes, first, group = np.unique(
        np.concatenate([part.hashes for part in parts]), return_index=True, return_inverse=True
    )
    priorities = np.full(len(hashes), np.inf)
    np.minimum.at(priorities, group, np.concatenate([part.priorities for part in parts]))
    weights = pool_sums(np.concatenate([part.weights for part in parts]), group, len(hashes))
    values = parts[0].values if len(parts) == 1 else np.concatenate([part.values for part in parts])
    return Candidates(values[first], weights, hashes, priorities, sum(part.passed_over for part in parts))


def gather_sample(parts: Blocks[Candidates], *, size: int, total_weight: float) -> Sample:
    pending: list[Candidates] = []
    held = 0
    for part in parts:
        pending.append(part)
        held += len(part.hashes)
        if held > 4 * size:  # Only when blocks repeat each other's rows.
            pending = [_distinct(pending)]
            held = 0
    found = _distinct(pending)
    order = np.argsort(found.priorities, kind="stable")[:size]
    weights = rounded(found.weights)[order, 0]
    if found.passed_over == 0 and len(order) == len(found.hashes):
        return Sample(found.values[order], weights, complete=True)
    if len(order):
        # A row's chance to be here was its priority's distance below the cut; divide that out.
        draws = uniform_draws(found.hashes[order])
        priorities = found.priorities[order]
        weights = weights / np.minimum(1.0, priorities[-1] * draws / priorities)
        weights *= total_weight / weights.sum()
    return Sample(found.values[order], weights, complete=False)


def draw_sample(blocks: Blocks[Rows], run: Runner, *, size: int, seed: int) -> Sample:
    """`size` distinct rows, or all there are, drawn in proportion to their weights.

    This is priority sampling (Duffield, Lund and Thorup, 2007), with a row's hash as its random number.
    """
    total_weight = total_weight_of(blocks) or 1.0
    expected = np.inf if blocks.n_rows <= size else 1.1 * size + 50
    while True:
        parts = run.map(sample_rows, blocks, expected=expected, total_weight=total_weight, seed=seed)
        sample = run(gather_sample, parts, size=size, total_weight=total_weight)
        if sample.complete or len(sample.values) == size:
            return sample
        expected *= 2 * size / max(len(sample.values), 1)  # Repeated rows, or uneven weights, thinned the draw.
