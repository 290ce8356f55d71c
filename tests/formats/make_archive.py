"""Makes the archive of a new format version: run it in an empty folder whose path may be published.

Every job is named after its synthetic input, and each kind of stored model appears.
"""

import shutil
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from helpers import Analyst, write_curves, write_points
from shoal.cli.app import invoke
from shoal.datasets.curves import peaks
from shoal.datasets.points import blobs
from shoal.datasets.sequences import level_shifts, pattern_changes
from shoal.methods.registry import METHODS
from shoal.schemas.tables import FORMAT_VERSION

INPUTS = {"curves": peaks(45, length=16)[0], "points": blobs(90)[0], "segment": level_shifts([40, 30, 50])[0]}


def fit(job, kind, values, *options):
    values = np.round(values, 3)
    (write_curves if kind == "curves" else write_points)(f"{job}.csv", values)
    return invoke([kind, f"{job}.csv", "--direct", *options])


for name, entry in METHODS.items():
    for kind in entry.kinds:
        for variant in ["refined"] + ["patent"] * (name != "shape"):
            assert fit(f"{name}-{kind}-{variant}", kind, INPUTS[kind], "--method", name, "--variant", variant) == 0
assert fit("form", "curves", INPUTS["curves"], "--set", "view=form") == 0
assert fit("pattern", "segment", pattern_changes([400, 400])[0], "--set", "features=pattern") == 0
assert fit("places", "points", INPUTS["points"] / 100 + 50, "--lat", "x0", "--lon", "x1") == 0
with Analyst():
    assert fit("waiting", "points", INPUTS["points"]) == 75
shutil.make_archive(str(Path(__file__).parent / f"format-{FORMAT_VERSION}"), "xztar", ".")
