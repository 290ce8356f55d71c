"""What the reader promises about the items it hands on. A failure here is a fault of Shoal, not of the input.

Each batch is reduced to one line of a ledger, which pandera checks once: a check per batch would cost more
than reading a small one.
"""

import numpy as np
import pandas as pd
import pandera.pandas as pandera
import pyarrow as pa
import pyarrow.compute as pc

from shoal.engine.blocks import Curves, Rows
from shoal.schemas.reading import ReadOptions

_WRAP = 1 << 64


def _within(low: float, high: float = np.finfo(float).max) -> pandera.Column:
    return pandera.Column(None, pandera.Check.in_range(low, high, n_failure_cases=5))


def _sum(numbers: np.ndarray) -> int:
    return int(numbers.sum(dtype=np.uint64))


class InputLedger:
    def __init__(self, options: ReadOptions, width: int) -> None:
        self._options, self._width = options, width
        self._lines: list[dict[str, float]] = []
        self._item_sum = 0

    def record(self, data: Rows | Curves, items: np.ndarray, is_finite: bool = False) -> None:
        values = data.values
        infinite = 0 if is_finite else np.count_nonzero(np.isinf(values))
        line = {"items": len(items), "width": values.shape[1], "unusable_values": infinite}
        if isinstance(data, Curves):
            line["items_without_data"] = len(items) - (len(data.offsets) - 1)
            line["samples_without_curve"] = len(values) - data.offsets[-1]
            line["shortest_curve"] = np.diff(data.offsets).min()
            line["unplaced_samples"] = 0 if data.positions is None else (~np.isfinite(data.positions)).sum()
        else:
            line["items_without_data"] = len(items) - len(values)
            if data.weights is not None:
                line["least_weight"], line["most_weight"] = data.weights.min(), data.weights.max()
            if self._options.lat:
                line["most_latitude"], line["most_longitude"] = (np.abs(values[:, axis]).max() for axis in (0, 1))
        self._lines.append(line)
        self._item_sum += _sum(items)

    def validate(self, rejects: pa.Table) -> None:
        batches = pd.DataFrame(self._lines)
        count = int(batches["items"].sum()) + len(rejects)
        # Every item is kept or rejected, once: together their numbers are 0 to count - 1.
        batches["item_numbers_astray"] = float(
            (self._item_sum + _sum(rejects["item"].to_numpy()) - count * (count - 1) // 2) % _WRAP
        )
        batches["rejects_without_reason"] = len(rejects.filter(pc.equal(rejects["reason"].fill_null(""), "")))
        bounds = {
            "items": _within(1),
            "width": _within(self._width, self._width),
            "shortest_curve": _within(2),
            "least_weight": _within(0),
            "most_weight": _within(0),
            "most_latitude": _within(0, 90),
            "most_longitude": _within(0, 180),
        }
        columns = {name: bounds.get(name) or _within(0, 0) for name in batches.columns}  # The rest count faults.
        pandera.DataFrameSchema(columns, name="input batches").validate(batches)
