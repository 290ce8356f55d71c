"""An input several times larger than the memory that Shoal uses for it. Needs 20 GB of disk."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from benchmarks.commands import workplace
from benchmarks.harness import Figure

FILES, ROWS = 50, 1_000_000


def speed(data: Path | None) -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    centres = rng.normal(0, 4, (8, 16)).astype(np.float32)
    with workplace() as place:
        for part in range(FILES):
            columns = centres[rng.integers(8, size=ROWS)].T + rng.standard_normal((16, ROWS), np.float32)
            table = pa.table({f"x{index}": column for index, column in enumerate(columns)})
            pyarrow.parquet.write_table(table, place.folder / f"part{part:02}.parquet", use_dictionary=False)
        timing = place.shoal("points", "part*.parquet")
        [(labelled, clusters)] = place.query("SELECT count(cluster), count(DISTINCT cluster) FROM assignments")
        found = f"{labelled:,} rows labelled, {clusters} clusters of 8"
        cost = f"{timing.seconds:.0f} s, {timing.peak_bytes / 1e9:.2f} GB"
        yield Figure("50M x 16 float32 in 50 Parquet files, default flow", f"{found}; {cost}")
