"""The one reading path."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from shoal.numerics.blocks import Curves, Rows, rows_per_block
from shoal.readers.batches import ITEMS, REJECTS, Axis, Batch, Reading
from shoal.readers.files import data_files, file_format
from shoal.schemas.reading import ReadOptions


def read_input(
    options: ReadOptions,
    keep: Callable[[Batch], None],
    *,
    scratch: Path,
    recipe: dict[str, Any] | None = None,
) -> Reading:
    """Hand the input's items to `keep`, batch by batch."""
    import pandas as pd

    files = data_files(options)
    table = pd.concat([(pd.read_parquet if file_format(f) == "parquet" else pd.read_csv)(f) for f in files])
    key = options.id or ("id" if "id" in table else None)
    time = options.time or ("t" if "t" in table else None)
    taken = {key, time, options.by, "label", *options.ignore}
    columns = options.values or [name for name in table.select_dtypes("number") if name not in taken]
    count = 0
    for group, rows in table.groupby(options.by) if options.by else [(None, table)]:
        rows = rows.dropna(subset=columns) if options.kind == "points" else rows
        values = np.ascontiguousarray(rows[columns].to_numpy(float))
        ids = rows[key].astype(str).to_numpy(object) if key else np.full(len(rows), None)
        offsets = np.r_[0, np.flatnonzero(ids[1:] != ids[:-1]) + 1, len(rows)]
        curves = options.kind == "curves"
        total = len(offsets) - 1 if curves else len(rows)
        size = rows_per_block(values.size // total)
        for start in range(0, total, size):
            stop = min(start + size, total)
            names = (ids[offsets[:-1]] if curves else ids)[start:stop]
            items = pa.table([count + np.arange(start, stop), names, [None] * len(names)], schema=ITEMS)
            name = None if group is None else str(group)
            if curves:
                cut = offsets[start : stop + 1]
                keep(Batch(Curves(values[cut[0] : cut[-1]], cut - cut[0]), items, name))
            else:
                starts = offsets[(offsets >= start) & (offsets < stop)] - start
                keep(
                    Batch(
                        Rows(values[start:stop]), items, name, starts if options.kind == "segment" else None
                    )
                )
        count += total
    axis = Axis("share", 0, 100) if options.kind == "curves" else None
    return Reading(columns, len(table), REJECTS.empty_table(), [], {"values": columns}, axis)
