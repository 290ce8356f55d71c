"""Synthetic sequences with known phases. Each generator gives (n, columns) values and each sample's phase."""

from collections.abc import Sequence

import numpy as np


def _phases(lengths: Sequence[int]) -> np.ndarray:
    return np.repeat(np.arange(len(lengths)), lengths)


def _levels(count: int, columns: int, rng: np.random.Generator) -> np.ndarray:
    """Levels that move by 1 to 2 in every column from each phase to the next."""
    return (rng.uniform(1, 2, (count, columns)) * rng.choice([-1, 1], (count, columns))).cumsum(axis=0)


def random_lengths(n_samples: int, n_phases: int, *, seed: int = 0) -> list[int]:
    """Lengths that sum to `n_samples`, the longest up to three times the shortest."""
    reach = np.random.default_rng(seed).uniform(1, 3, n_phases).cumsum()
    return np.diff(np.rint(n_samples * reach / reach[-1]).astype(int), prepend=0).tolist()


def level_shifts(
    lengths: Sequence[int], *, columns: int = 1, noise: float = 0.3, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Steps in white noise."""
    rng, phases = np.random.default_rng(seed), _phases(lengths)
    values = _levels(len(lengths), columns, rng)[phases]
    values += rng.normal(0, noise, values.shape)
    return values, phases


def ramps(
    lengths: Sequence[int], corners: Sequence[float], *, noise: float = 0.5, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Straight lines in white noise, from each of the `corners` to the next."""
    phases = _phases(lengths)
    line = np.interp(np.arange(len(phases)), np.r_[0, np.cumsum(lengths)], corners)
    return np.random.default_rng(seed).normal(line, noise)[:, None], phases


def episodes(
    count: int, levels: Sequence[Sequence[float]], *, noise: float = 0.2, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """A machine that moves among states with these `levels`, for 20 to 60 samples each. It gives their states."""
    rng = np.random.default_rng(seed)
    states = (rng.integers(1, len(levels), count).cumsum() % len(levels)).repeat(rng.integers(20, 61, count))
    return rng.normal(np.array(levels)[states], noise), states


def sensor_log(lengths: Sequence[int], *, columns: int = 4, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Steps in columns of very different units, with spikes and gaps, and then one stuck column."""
    values, phases = level_shifts(lengths, columns=columns, noise=0.5, seed=seed)
    rng = np.random.default_rng([seed, 1])
    values += (rng.random(values.shape) < 0.005) * rng.normal(0, 50, values.shape)
    values[rng.random(values.shape) < 0.01] = np.nan
    values = values * 10.0 ** rng.integers(-3, 5, columns) + rng.uniform(0, 1000, columns)
    return np.column_stack([values, np.full(len(values), 7.0)]), phases


def spread_changes(lengths: Sequence[int], *, ratio: float = 3.0, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """White noise about zero, `ratio` times as wide in every other phase."""
    phases = _phases(lengths)
    return np.random.default_rng(seed).normal(0, ratio ** (phases % 2))[:, None], phases


def pattern_changes(
    lengths: Sequence[int], *, period: int = 25, noise: float = 0.1, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """A waveform of its own in each phase, all of the same level, spread and period."""
    rng, phases = np.random.default_rng(seed), _phases(lengths)
    angles = 2 * np.pi * np.arange(period)[:, None] / period * np.arange(1, 5)
    waves = np.array([np.sin(angles + rng.uniform(0, 2 * np.pi, 4)) @ rng.uniform(0.2, 1, 4) for _ in lengths])
    waves /= waves.std(axis=1, keepdims=True)
    values = waves[phases, np.arange(len(phases)) % period] + rng.normal(0, noise, len(phases))
    return values[:, None], phases


def batches(
    n_batches: int, lengths: Sequence[int] = (20, 45, 25, 30), *, columns: int = 3, noise: float = 0.2, seed: int = 0
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Runs of one recipe: the same levels in the same order, each phase within 40% of its usual length."""
    rng = np.random.default_rng(seed)
    levels = _levels(len(lengths), columns, rng)
    stretched = np.ceil(np.multiply(lengths, rng.uniform(0.6, 1.4, (n_batches, len(lengths))))).astype(int)
    phases = [_phases(row) for row in stretched]
    return [levels[batch] + rng.normal(0, noise, (len(batch), columns)) for batch in phases], phases
