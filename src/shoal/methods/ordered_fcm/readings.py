"""Turns raw samples into readings: free of units, of spikes, and of sensors stuck at their last value."""

from dataclasses import replace

import numpy as np

from shoal.engine.blocks import Blocks, Rows, block_starts, rows_by_block
from shoal.engine.records import record
from shoal.engine.runner import Runner
from shoal.methods.ordered_fcm.context import CONTEXT, KNOWN, MARGIN, gather_contexts
from shoal.methods.ordered_fcm.ranking import locate_rows
from shoal.methods.sequences import Sequences
from shoal.numerics.jit import kernel, read_only
from shoal.numerics.offsets import LEAST_UNIT

HELD = 16  # A noisy sensor that repeats a value this often is stuck.
LEAST_NOISE = 1e-5  # In units of a column's scale. It keeps clean data clear of float32 rounding.
SPIKE = 4.0  # In units of the noise.
LEAST_VARIANCE = (SPIKE * LEAST_NOISE) ** 2  # What is left of a spike in clean data is within this.
LARGEST = 1e12  # In units of a column's scale. Readings stop here, so that float32 can square them.
STRETCHES = 256  # Columns are measured on this many, spread over the input.
STRETCH_LENGTH = 64  # In consecutive samples, since noise shows from one to the next.


@record
class Calibration:
    """One entry per column. `centre` and `scale` are in the user's units, the rest in units of `scale`."""

    centre: np.ndarray
    scale: np.ndarray
    noise: np.ndarray  # the spread from one sample to the next, steps and spikes aside
    # A value held between these is a stuck sensor. Beyond them it is a state, such as off or full.
    stuck_above: np.ndarray
    stuck_below: np.ndarray
    # For all columns:
    stuck_repeats: int = HELD
    spike: float = SPIKE
    limit: float = LARGEST


@record
class Readings:
    start: int  # the block's first row among all samples
    padded: np.ndarray  # (columns, MARGIN + n + MARGIN) float32; NaN where unknown

    @property
    def values(self) -> np.ndarray:
        return self.padded[:, MARGIN:-MARGIN]

    @property
    def stop(self) -> int:
        return self.start + self.values.shape[1]


def pick_samples(block: Rows, rows: np.ndarray) -> np.ndarray:
    return block.matrix[rows]


def _calibrate(column: np.ndarray) -> tuple[float, float, float, float, float]:
    """One column's entries of `Calibration`."""
    column = column[np.isfinite(column)]
    if len(column) == 0:
        return 0, 0, LEAST_NOISE, np.inf, -np.inf
    centre = float(np.partition(column, len(column) // 2)[len(column) // 2])
    moved = np.abs(column[column != centre] - centre)
    if len(moved) == 0:
        return centre, 0, LEAST_NOISE, np.inf, -np.inf
    scale = float(np.partition(moved, (len(moved) - 1) // 2)[(len(moved) - 1) // 2])
    scale = max(scale, LEAST_UNIT)
    column = np.clip(column - centre, -LARGEST * scale, LARGEST * scale) / scale
    steps = np.diff(column)
    # A step with calm on both sides is a change, not noise: count none as larger than all its neighbours.
    sizes = np.pad(np.abs(steps), 2)
    sizes = np.minimum(sizes[2:-2], np.max([sizes[:-4], sizes[1:-3], sizes[3:-1], sizes[4:]], axis=0))
    usual, large = np.quantile(sizes, [0.75, 0.9], method="lower")
    noise = np.sqrt(np.mean(np.minimum(sizes, 3 * usual or large) ** 2) / 2)
    flickers = sizes[sizes > 0]
    if len(flickers) >= HELD and np.median(flickers) < 1.01 * np.abs(steps[steps != 0]).min() and not usual:
        noise = max(noise, np.median(flickers) / 2)  # A coarse sensor, whose last digit flips now and then.
    # Only a sensor that jitters, and seldom repeats itself by chance, can be told to be stuck.
    moving = steps != 0
    pauses = np.count_nonzero(moving[:-1] & ~moving[1:])
    turns = np.count_nonzero(steps[:-1] * steps[1:] < 0)
    if turns < max(HELD, 0.4 * moving.sum(), 3 * pauses):
        return centre, scale, max(noise, LEAST_NOISE), np.inf, -np.inf
    live = column[1:][moving]
    noise = max(noise, np.median(np.abs(steps[moving])) * moving.mean())
    return centre, scale, max(noise, LEAST_NOISE), live.min(), live.max()


def calibrate_columns(picked: Blocks[np.ndarray], order: np.ndarray) -> Calibration:
    columns = np.concatenate(list(picked), dtype=np.float64)[order].T
    centre, scale, noise, above, below = np.array([_calibrate(column) for column in columns], np.float64).T.copy()
    return Calibration(centre, scale, noise, above, below)


def measure_deviations(block: Rows, columns: np.ndarray, centres: np.ndarray) -> np.ndarray:
    distances = np.abs(block.matrix.T[columns] - centres[:, None])
    return np.max(distances, axis=1, where=np.isfinite(distances), initial=0)


def _larger(deviations: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.maximum(deviations, other)


def measure_scales(sequences: Sequences, ranking: np.ndarray, run: Runner) -> Calibration:
    """Calibrate the columns on stretches spread evenly over the ranked sequences."""
    samples = sequences.samples
    rows = np.arange(min(samples.n_rows, STRETCHES * STRETCH_LENGTH))
    rows += rows // STRETCH_LENGTH * (samples.n_rows - len(rows)) // (STRETCHES - 1)
    rows, order = np.unique(locate_rows(rows, sequences.offsets, ranking), return_inverse=True)
    calibration = run(calibrate_columns, run.map(pick_samples, samples, rows_by_block(samples, rows)), order)
    scale = calibration.scale.copy()
    flat = np.flatnonzero(calibration.scale == 0)
    if len(flat):  # A brief change may lie between the stretches.
        scale[flat] = run.fold(measure_deviations, _larger, samples, flat, calibration.centre[flat])
    return replace(calibration, scale=np.where(scale > 0, scale, 1))


@kernel
def _median(values: np.ndarray, count: int) -> float:
    """The lower median of the first `count` of 1-D `values`, which it sorts."""
    for index in range(1, count):
        value = values[index]
        place = index
        while place and values[place - 1] > value:
            values[place] = values[place - 1]
            place -= 1
        values[place] = value
    return values[(count - 1) // 2]


@kernel
def _trim_spikes(
    known: np.ndarray, count: int, noise: float, spike: float, trimmed: np.ndarray, work: np.ndarray
) -> None:
    """Pull runs of one or two values back to within the noise of the five around them.

    A Hampel filter that clips instead of replacing, with Shoal's own limit. It reads the first `count` of (n,)
    `known` into (n,) `trimmed`. `work` is (16,).
    """
    for row in range(count):
        value = trimmed[row] = known[row]
        if count < 5 or (row >= 2 and max(abs(value - known[row - 1]), abs(value - known[row - 2])) <= spike * noise):
            continue
        first = min(max(row - 2, 0), count - 5)
        for index in range(5):
            work[index] = known[first + index]
        middle = _median(work, 5)
        if abs(value - middle) > spike * noise:
            first = max(row - 8, 0)
            stop = min(row + 8, count - 1)
            for index in range(first, stop):
                work[index - first] = abs(known[index + 1] - known[index])
            limit = spike * max(noise, _median(work, stop - first) / 2)  # A loud stretch is not a row of spikes.
            trimmed[row] = min(max(value, middle - limit), middle + limit)


@kernel
def _clean(
    raw: np.ndarray,
    edges: np.ndarray,
    calibration: np.ndarray,
    stuck_repeats: int,
    spike: float,
    limit: float,
    out: np.ndarray,
    held: np.ndarray,
) -> None:
    """Scale and trim (n, columns) `raw` into (columns, n) `out`, and mark stuck readings in `held`, of that shape.

    `edges` is (sequences + 1,). `calibration` is (columns, 5): centre, scale, noise, stuck_above and stuck_below.
    """
    known = np.empty(len(raw))
    trimmed = np.empty(len(raw))
    rows = np.empty(len(raw), np.int64)
    work = np.empty(16)
    for column in range(raw.shape[1]):
        centre, scale, noise, stuck_above, stuck_below = calibration[column]
        for sequence in range(len(edges) - 1):
            count = 0
            for row in range(edges[sequence], edges[sequence + 1]):
                if np.isfinite(raw[row, column]):
                    known[count] = min(max((raw[row, column] - centre) / scale, -limit), limit)
                    rows[count] = row
                    count += 1
            _trim_spikes(known, count, noise, spike, trimmed, work)
            repeats = 0
            for index in range(count):
                out[column, rows[index]] = trimmed[index]
                repeats = repeats + 1 if index and known[index] == known[index - 1] else 1
                if repeats >= stuck_repeats and stuck_above < known[index] < stuck_below:
                    for earlier in range(stuck_repeats if repeats == stuck_repeats else 1):
                        held[column, rows[index - earlier]] = True


def clean_readings(
    block: Rows, start: int, context: tuple[np.ndarray, np.ndarray], offsets: np.ndarray, calibration: Calibration
) -> Readings:
    raw = np.concatenate([context[0], block.matrix, context[1]], dtype=np.float64)
    first = start - CONTEXT
    inner = offsets[slice(*np.searchsorted(offsets, [first + KNOWN, first + len(raw) - KNOWN]))]
    out = np.full(raw.shape[::-1], np.nan, np.float32)
    held = np.zeros(raw.shape[::-1], np.bool_)
    table = np.column_stack(
        [calibration.centre, calibration.scale, calibration.noise, calibration.stuck_above, calibration.stuck_below]
    )
    edges = np.r_[0, inner - first, len(raw)]
    _clean(read_only(raw), edges, table, calibration.stuck_repeats, calibration.spike, calibration.limit, out, held)
    if held.any():
        # When every noisy sensor rests at once, it is the process that has stopped.
        out[held & ~held[calibration.stuck_above < calibration.stuck_below].all(axis=0)] = np.nan
    return Readings(start, np.ascontiguousarray(out[:, KNOWN:-KNOWN]))


def read_sequences(sequences: Sequences, calibration: Calibration, run: Runner) -> Blocks[Readings]:
    """Clean each block beside its neighbours' ends, so that the cuts between blocks leave no trace."""
    samples = sequences.samples
    contexts = gather_contexts(samples, sequences.offsets, run)
    return run.map(clean_readings, samples, block_starts(samples), contexts, sequences.offsets, calibration)
