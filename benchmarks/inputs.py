"""Large synthetic files."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from shoal.datasets.curves import peaks


def write_csv(table: pa.Table, path: Path) -> Path:
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))
    return path


def meter_readings(meters: int, days: int, *, by_time: bool) -> tuple[pa.Table, np.ndarray]:
    """Half-hourly, in five shapes, and each meter's days' true shapes."""
    curves, truth = peaks(meters * days, hours=(4, 8, 13, 18, 22), length=48, noise=0.1)
    owners, ticks = (grid.ravel("F" if by_time else "C") for grid in np.indices((meters, days * 48)))
    columns = {
        "meter": pa.array([f"M{number:05}" for number in range(meters)]).take(owners),
        "time": np.datetime64("2025-01-01", "s") + 1800 * ticks,
        "kwh": np.abs(curves).round(3).reshape(meters, -1)[owners, ticks],
    }
    return pa.table(columns), truth


def write_parts(folder: Path, files: int, rows: int) -> None:
    """Parquet files of 16 float32 columns in 8 clusters, named part00 and on."""
    rng = np.random.default_rng(0)
    centres = rng.normal(0, 4, (8, 16)).astype(np.float32)
    for part in range(files):
        columns = centres[rng.integers(8, size=rows)].T + rng.standard_normal((16, rows), np.float32)
        table = pa.table({f"x{index}": column for index, column in enumerate(columns)})
        pyarrow.parquet.write_table(table, folder / f"part{part:02}.parquet", use_dictionary=False)
