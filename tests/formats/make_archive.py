"""Makes an archive of a released format. Run it with that release, in an empty folder whose path may be published:

    python make_archive.py format-N.tar.xz

Every job is named after its synthetic input, and each kind of stored model appears. `expected.json` holds the
labels that the release gave every job, the waiting ones too, and the options that fit it again.
"""

import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1]))

from helpers import INNER, Analyst, query, write_curves, write_points
from shoal.cli.app import invoke
from shoal.datasets.curves import peak_templates, peaks
from shoal.datasets.points import blobs
from shoal.datasets.sequences import batches, level_shifts, pattern_changes
from shoal.methods.registry import METHODS

CURVES, POINTS, LEVELS = peaks(45, length=16)[0], blobs(90)[0], level_shifts([40, 30, 50])[0]
LANDMARK = ("--method", "landmark")
rng = np.random.default_rng(0)
commands = {}


def fit(job, kind, values, *options, status=0, **columns):
    if isinstance(values, pd.DataFrame):
        values.round(3).to_csv(f"{job}.csv", index=False)
    else:
        (write_curves if kind == "curves" else write_points)(f"{job}.csv", np.round(values, 3), **columns)
    commands[job] = [kind, f"{job}.csv", "--direct", *options]
    assert invoke(commands[job]) == status


def corners(sizes):
    centres = np.repeat([[0, 0], [14, 0], [0, 14], [14, 14]], sizes, axis=0)
    return centres + rng.normal(0, 1, centres.shape)


def meter_days(days):
    times = pd.date_range("2024-01-01", periods=12 * days, freq="2h")
    shapes = peak_templates((8, 18), 12, 2)[(times.day_of_week >= 5).astype(int), times.hour // 2]
    return pd.DataFrame({"at": times, "kwh": 1 + shapes + rng.normal(0, 0.02, len(times))})


def without_owner(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


for name, entry in METHODS.items():
    for kind in entry.kinds:
        for variant in ["refined"] + ["patent"] * (name != "shape"):
            values = {"curves": CURVES, "points": POINTS, "segment": LEVELS}[kind]
            fit(f"{name}-{kind}-{variant}", kind, values, "--method", name, "--variant", variant)
fit("form", "curves", CURVES, "--set", "view=form")
fit("timing", "curves", CURVES, "--set", "view=timing")
fit("continuum", "curves", peak_templates(rng.uniform(6, 18, 200), 12, 3), "--set", "view=timing", "--clusters", "4")
fit("frame", "curves", CURVES, *INNER, "--set", "normalize=none")
fit("flat", "curves", np.vstack([CURVES, np.ones((9, 16))]), *INNER)
fit("pattern", "segment", pattern_changes([400, 400])[0], "--set", "features=pattern")
lots = batches(4, (8, 14, 10), noise=0.05)[0]
lot_names = np.repeat(list("abcd"), list(map(len, lots)))
fit("lots", "segment", np.concatenate(lots), "--id", "lot", "--clusters", "3", lot=lot_names)
fit("places", "points", POINTS / 100 + 50, "--lat", "x0", "--lon", "x1")
fit("places-landmark", "points", POINTS / 100 + 50, "--lat", "x0", "--lon", "x1", *LANDMARK)
for name in ("landmark", "propagation"):
    fit(f"wide-{name}", "points", np.round(blobs(60, 66, gap=30)[0], 1), "--method", name)
for name in ("data-field", "propagation"):
    fit(f"rounded-{name}", "points", np.round(blobs(200)[0]), "--method", name)
fit("unscaled", "points", POINTS, "--scale", "none")
fit("weights", "points", POINTS, "--weight", "w", w=rng.integers(1, 5, 90))
fit("categories", "points", POINTS, "--values", "x0,x1,plan", plan=np.array(["a", "b", "c"])[blobs(90)[1]])
fit("days", "curves", meter_days(28), "--period", "day", *INNER)
fit("weeks", "curves", meter_days(28), "--period", "week", *INNER, "--clusters", "1")
fit("windows", "curves", meter_days(28), "--window", "12", *INNER)
regions = ["east", "west"] * 45 + ["tiny"]
fit("groups", "points", np.vstack([POINTS, [[0, 0]]]), "--by", "region", "--clusters", "3", region=regions)
for job in ("refit", "waiting-refit"):
    fit(job, "points", corners([60, 50, 40, 0]), *LANDMARK)
fit("refit", "points", corners([0, 40, 60, 50]), *LANDMARK)
assert invoke(["predict", "refit", "refit.csv", "--direct"]) == 0
with Analyst():
    fit("waiting", "points", POINTS, status=75)
    fit("waiting-refit", "points", corners([0, 40, 60, 50]), *LANDMARK, status=75)
    fit("waiting-groups", "curves", CURVES, "--by", "region", *INNER, status=75, region=["a", "b", "c"] * 15)
    assert invoke(["predict", "days", "days.csv", "--direct"]) == 75

with tempfile.TemporaryDirectory() as folder:
    db = shutil.copytree(".", Path(folder) / "loaded") / "shoal.duckdb"
    assert invoke(["runs", "--db", str(db)]) == 0
    labelled = "SELECT job, list(cluster ORDER BY item) FROM {} GROUP BY job"
    labels, predictions = (
        dict(query(labelled.format(f"latest_{view}"), db)) for view in ("assignments", "predictions")
    )
Path("expected.json").write_text(json.dumps({"commands": commands, "labels": labels, "predictions": predictions}))
with tarfile.open(sys.argv[1], "w:xz") as archive:
    archive.add(".", filter=without_owner)
