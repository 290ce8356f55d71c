"""What the suites share. A suite is a module whose `accuracy(data)` and `speed(data)` yield figures."""

import csv
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import psutil


class Figure(NamedTuple):
    what: str
    shoal: str
    peer: str = ""
    ratio: str = ""


def seconds(work: Callable[[], Any], repeats: int = 3) -> float:
    """The median wall time of `work`. Warm it up first."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return sorted(times)[len(times) // 2]


def speedup(what: str, ours: float, peer: str, theirs: float) -> Figure:
    return Figure(what, f"{ours:.3g} s", f"{peer} {theirs:.3g} s", f"{theirs / ours:.3g}x")


def share(what: str, ours: float, other: str, theirs: float) -> Figure:
    return Figure(what, f"{ours:.3g} s", f"{other} {theirs:.3g} s", f"{ours / theirs:.2f} of it")


def extra_memory(work: Callable[[], Any]) -> int:
    """How many bytes this process grows by at the peak of `work`."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.002):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        work()
    finally:
        done.set()
        watcher.join()
    return max(sizes) - sizes[0]


def baselines(data: Path, folder: str, peer: str, measure: str) -> dict[str, float]:
    """A peer's listed score on each set of a folder."""
    with (data / "baselines.csv").open(newline="") as file:
        wanted = (folder, peer, measure)
        rows = [row for row in csv.DictReader(file) if (row["folder"], row["peer"], row["measure"]) == wanted]
    return {row["dataset"]: float(row["score"]) for row in rows}
