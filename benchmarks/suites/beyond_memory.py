"""An input several times larger than the memory that Shoal uses for it. Needs 20 GB of disk."""

import os
from collections.abc import Iterator
from pathlib import Path

from benchmarks.commands import workplace
from benchmarks.harness import Figure, share
from benchmarks.inputs import write_parts

# Runs the command, and notes the CPU time of its own process. Dask's workers are others.
COORDINATOR = """
import pathlib, sys, time
from shoal.cli.app import invoke
if __name__ == "__main__":
    assert invoke(sys.argv[1:]) == 0
    pathlib.Path("own").write_text(str(time.process_time()))
"""


def speed(data: Path | None) -> Iterator[Figure]:
    with workplace() as place:
        write_parts(place.folder, 100, 500_000)
        timing = place.shoal("points", "part*.parquet")
        [(labelled, clusters)] = place.query("SELECT count(cluster), count(DISTINCT cluster) FROM assignments")
        found = f"{labelled:,} rows labelled, {clusters} clusters of 8"
        cost = f"{timing.seconds:.0f} s, {timing.peak_bytes / 1e9:.2f} GB"
        yield Figure("50M x 16 float32 in 100 Parquet files, default flow", f"{found}; {cost}")
        place.forget()
        with place.server():
            before = os.times()
            place.python("-c", COORDINATOR, "points", "part*.parquet", "--dask", "local")
            total = sum(os.times()[2:4]) - sum(before[2:4])
        own = float((place.folder / "own").read_text())
        yield share("The coordinator's CPU time on them with `--dask local`", own, "with the workers'", total)
