"""What reading an input gives."""

from typing import Any

import numpy as np
import pyarrow as pa

from shoal.engine.blocks import Curves, Rows
from shoal.engine.records import record
from shoal.schemas.recipe import Recipe

# `item` counts from 0 in input order, over kept and rejected items alike. For `segment` an item is a sample
# and `item_id` names its sequence. `observed_at` is local wall-clock time.
ITEMS = pa.schema([("item", pa.int64()), ("item_id", pa.string()), ("observed_at", pa.timestamp("us"))])
# `place` is where a person would look: "meters.csv line 17".
REJECTS = pa.schema([*ITEMS, ("group_key", pa.string()), ("reason", pa.string()), ("place", pa.string())])


@record
class Batch:
    """A block of usable items from one group, about `rows_per_block` of them at most, in the user's units.

    `data` is `Curves` for curves. It is `Rows` for points, with NaN for a blank and latitude and longitude as the first
    two columns when named. For segment it is `Rows` with NaN in gaps, a sequence's samples in time order
    and one sequence after another; a batch may hold many sequences, or part of one.
    """

    data: Rows | Curves
    items: pa.Table  # ITEMS
    group_key: str | None = None  # The value of the `by` column.
    starts: np.ndarray | None = None  # segment: the rows of this batch at which a sequence begins
    times: np.ndarray | None = None  # segment: float64, the time column when it holds numbers, not dates
    held: Any = None  # `data` as the runner has it already, which it does only if all is finite.


@record
class Axis:
    """What the ends of the curves' shared axis, positions 0 and 1, mean to the user."""

    # "hour" (of the day, or of the week from Monday), "date" (seconds since 1970, local), "time" (the time
    # column's numbers), "sample", or "share" (0 to 100, when curves cover different spans).
    unit: str
    start: float
    end: float
    length: int | None = None  # The natural number of points when there is one: 24 for hourly days.


@record
class Reading:
    """What was learnt from the whole input."""

    columns: list[str]  # The name of each column, or channel, of the batches' values.
    rows: int  # Data rows read.
    rejects: pa.Table  # REJECTS
    notes: list[str]  # Sentences for the summary: what was taken, left out, filled and averaged.
    recipe: Recipe
    axis: Axis | None = None
    interval: float | None = None  # Between the readings of a series: in seconds, or as the time column counts.
