import re
import shutil
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

import duckdb
import numpy as np
import pandas as pd
import pytest

from helpers import INNER, write_table
from shoal.cli.app import invoke
from shoal.datasets.curves import peak_templates
from shoal.datasets.sequences import batches, level_shifts
from shoal.report.page import render_report

MARKUP = "<img src=x onerror=alert(1)>'; --\"</svg>{{ 7 }}"
LANDMARK = ("--method", "landmark")


class Page(HTMLParser):
    """A report as a tree. Parsing fails unless every tag is closed in order."""

    def __init__(self, html):
        super().__init__()
        self.html, self._tree = html, TreeBuilder()
        self.feed(html)
        self.root = self._tree.close()

    def handle_starttag(self, tag, attrs):
        self._tree.start(tag, dict(attrs))
        if tag in ("meta", "link", "br"):
            self._tree.end(tag)

    def handle_endtag(self, tag):
        assert self._tree.end(tag).tag == tag

    def handle_data(self, data):
        self._tree.data(data)

    def find(self, section, path):
        return self.root.findall(f".//*[@id='{section}']//{path}")

    def texts(self, section, path):
        return [" ".join("".join(found.itertext()).split()) for found in self.find(section, path)]

    def text(self, section):
        return " ".join(" ".join(self.texts(section, tag)) for tag in ("h2", "h3", "p", "figcaption"))

    def rows(self, section):
        cells = iter(self.texts(section, "tbody/tr/*"))
        return [[next(cells) for _ in row] for row in self.find(section, "tbody/tr")]

    def points(self, section, path, chart=0):
        """Where each marker or corner of the matching paths lies, in pixels."""
        paths = self.find(section, "svg[@role='img']")[chart].findall(f".//{path}")
        pattern = r"(?:M| )(-?[\d.]+) (-?[\d.]+)" if "dots" not in path else r"M(-?[\d.]+) (-?[\d.]+)"
        return [np.array(re.findall(pattern, found.get("d")), float) for found in paths]

    def ticks(self, section, axis, chart=0):
        """Each label of the x or y axis, with its place in pixels."""
        drawing = self.find(section, "svg[@role='img']")[chart]
        kind, baseline = ("middle", 0) if axis == "x" else ("end", 4)
        labels = drawing.findall(f"text[@class='{kind}']")
        return {label.text: float(label.get(axis)) - baseline for label in labels}


def meter_days(meters, days, start="2024-01-01"):
    """Synthetic meters that peak at 08:00 on weekdays and at 19:00 at weekends."""
    times = pd.date_range(start, periods=24 * days, freq="h")
    shapes = peak_templates((8, 19), 24)[(times.day_of_week >= 5).astype(int), times.hour]
    noise = np.random.default_rng(0).normal(0, 0.02, (len(meters), len(times)))
    readings = {"at": np.tile(times, len(meters)), "kwh": (1 + 2 * shapes + noise).ravel()}
    return pd.DataFrame({"meter": np.repeat(meters, len(times))} | readings)


def _inputs():
    rng = np.random.default_rng(0)
    birds = pd.DataFrame(
        rng.normal(0, 1, (300, 3)) * [20, 1, 1] + np.repeat([[3000, 40, 7], [5000, 60, 7]], [200, 100], axis=0),
        columns=["mass_g", "bill_mm", "age"],
    ).assign(ring=[f"r{index}" for index in range(300)])
    birds.loc[[4, 9], ["bill_mm", "age"]] = np.nan
    centres = np.repeat([[60, 179.9], [60.1, -179.9]], [120, 80], axis=0)
    islands = pd.DataFrame(centres + rng.normal(0, 0.002, centres.shape), columns=["lat", "lon"])
    islands.loc[[0, 1], "lat"] = 91, 92
    signal, _ = level_shifts([120, 240, 180], noise=0.05)
    log = pd.DataFrame({"at": pd.date_range("2024-03-01", periods=540, freq="min"), "bar": signal[:, 0]})
    runs, _ = batches(70, (8, 14, 10), noise=0.05)
    lots = pd.DataFrame(np.concatenate(runs), columns=["a", "b", MARKUP])
    lots["lot"] = np.repeat([f"{MARKUP}{index}" for index in range(70)], list(map(len, runs)))
    meters = meter_days(["m1", "m2", "m3"], 28)
    regions = pd.concat(
        [
            meters.assign(region="north"),
            meter_days([f"id{MARKUP}"], 14).assign(region=MARKUP),
            meter_days(["m5"], 1).assign(region="tiny"),
        ]
    ).rename(columns={"kwh": f"kwh{MARKUP}"})
    two = ("--clusters", "2")
    daily = ("curves", "--period", "day", *INNER)
    return {
        "days": (meter_days(["m1"], 400).drop(columns="meter"), *daily),
        "meters": (meters, *daily, "--id", "meter", *two),
        "weeks": (meters, "curves", "--period", "week", "--id", "meter", *INNER, "--clusters", "1"),
        "regions": (regions, *daily, "--id", "meter", "--by", "region", *two),
        "birds": (birds, "points", "--id", "ring", *LANDMARK, *two),
        "masses": (birds[["mass_g"]], "points", *LANDMARK, *two),
        "islands": (islands, "points", "--lat", "lat", "--lon", "lon", *LANDMARK, *two),
        "log": (log, "segment", "--clusters", "3"),
        "lots": (lots, "segment", "--id", "lot", "--clusters", "3"),
        "channels": (lots, "curves", "--id", "lot", *INNER, *two),
    }


@pytest.fixture(scope="session")
def markup():
    return MARKUP


@pytest.fixture(scope="session")
def fitted(tmp_path_factory):
    """A database with a real fit of each synthetic input, and a refit of `meters`."""
    folder, inputs = tmp_path_factory.mktemp("private-folder"), _inputs()
    for job in [*inputs, "meters"]:
        table, kind, *options = inputs[job]
        path = write_table(folder / f"{job}.{'csv' if job == 'birds' else 'parquet'}", table)
        assert invoke([kind, str(path), *options, "--direct", "--db", str(folder / "fitted.duckdb")]) == 0
    return folder / "fitted.duckdb"


@pytest.fixture
def report(fitted, tmp_path):
    """The page of a job, after `edit`: SQL run on a copy, in which `$run` is the job's latest run."""

    def render(job, group=None, edit=""):
        db = fitted
        if edit:
            db = shutil.copy(fitted, tmp_path / "edited.duckdb")
            with duckdb.connect(db) as connection:
                [(run,)] = connection.execute("SELECT max(run_id) FROM runs WHERE job = ?", [job]).fetchall()
                connection.execute(edit.replace("$run", str(run)))
        with duckdb.connect(db, read_only=True) as connection:
            return Page(render_report(connection, job, group))

    return render
