"""Data cut into blocks of rows, which a step can work on one at a time."""

from collections.abc import Iterator, Sequence
from typing import Generic, TypeVar

import numpy as np

from shoal.engine.records import record
from shoal.engine.threads import slices

T = TypeVar("T", covariant=True)

BLOCK_CELLS = 1 << 21
MAX_BLOCK_ROWS = 1 << 17
MIN_BLOCK_ROWS = 1 << 9


class Blocks(Generic[T]):
    """One value per block. In a flow each is read from disk when asked for: iterate, do not hoard."""

    def __init__(self, values: Sequence[T], sizes: Sequence[int]) -> None:
        self.values = values
        self.sizes = list(sizes)

    @property
    def n_rows(self) -> int:
        return sum(self.sizes)

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, index: int) -> T:
        return self.values[index]

    def __iter__(self) -> Iterator[T]:
        return (self.values[index] for index in range(len(self)))


@record
class Rows:
    """A block of items of equal width. Never write to its arrays: they may be the caller's own."""

    values: np.ndarray  # float32 or float64, C order: (n, columns), or (n, channels, length) for curves
    weights: np.ndarray | None = None  # (n,) float64, at least 0. A row of weight 0 is labelled, no more.

    @property
    def matrix(self) -> np.ndarray:
        """The values as (n, width)."""
        return self.values.reshape(len(self.values), int(np.prod(self.values.shape[1:])))

    def weights_or_ones(self) -> np.ndarray:
        return np.ones(len(self.values)) if self.weights is None else self.weights


@record
class Curves:
    """A block of curves of any lengths, laid end to end."""

    values: np.ndarray  # (samples, channels) float32 or float64, C order; not finite where missing
    offsets: np.ndarray  # (n + 1,) int64 from 0: curve i is values[offsets[i]:offsets[i + 1]]
    # (samples,) float64, rising within a curve: each sample's place on the axis, which runs from 0 to 1.
    # None means evenly spaced, from the curve's first reading to its last.
    positions: np.ndarray | None = None


def block_starts(blocks: Blocks[object]) -> Blocks[int]:
    """Each block's first row, for `run.map`."""
    return Blocks(np.cumsum([0, *blocks.sizes[:-1]]).tolist(), blocks.sizes)


def rows_by_block(blocks: Blocks[object], rows: np.ndarray) -> Blocks[np.ndarray]:
    """Sorted row numbers, dealt to the blocks that hold them and counted from each block's start."""
    starts = list(block_starts(blocks))
    parts = np.split(rows, np.searchsorted(rows, starts[1:]))
    return Blocks([part - start for part, start in zip(parts, starts, strict=True)], blocks.sizes)


def rows_per_block(width: int) -> int:
    return int(np.clip(BLOCK_CELLS // max(width, 1), MIN_BLOCK_ROWS, MAX_BLOCK_ROWS))


def split_rows(values: np.ndarray, weights: np.ndarray | None = None) -> Blocks[Rows]:
    """Views of `values`, block by block."""
    parts = slices(len(values), rows_per_block(int(np.prod(values.shape[1:]))))
    blocks = [Rows(values[part], None if weights is None else weights[part]) for part in parts]
    return Blocks(blocks, [part.stop - part.start for part in parts])
