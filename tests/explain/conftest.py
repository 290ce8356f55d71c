import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from shoal.engine.job_runner import JobRunner
from shoal.explain.fit import Fit
from shoal.readers.formats.inputs import Files
from shoal.readers.read import read_input
from shoal.schemas.reading import ReadOptions


@pytest.fixture
def labelled(tmp_path):
    """A fit of the file at `path` with these labels, so that a test need not depend on a method.

    `sampled` picks the rows that are in `examples`. Labels below 0 are noise.
    """

    def labelled(path, labels, sampled=slice(None), **options):
        batches = []
        reading = read_input(
            Files(ReadOptions(kind="points", input=str(path), **options)), batches.append, JobRunner(tmp_path)
        )
        values = np.vstack([batch.data.values for batch in batches])
        items = pa.concat_tables(batch.items for batch in batches)
        return fit_of(values, np.asarray(labels)[items["item"]], reading.recipe, items, sampled)

    return labelled


def fit_of(values, labels, recipe, items, sampled):
    cells = pd.DataFrame(values, columns=recipe.columns).assign(cluster=labels).query("cluster >= 0")
    profiles = cells.melt("cluster", var_name="feature").groupby(["cluster", "feature"])["value"]
    scale = np.abs(values[np.isfinite(values)]).max()  # Squares of tiny or huge values are out of range.
    statistics = profiles.agg(mean="mean", median="median", spread=lambda own: (own / scale).std(ddof=0) * scale)
    examples = items.append_column("cluster", pa.array(labels, mask=labels < 0))
    examples = examples.append_column("readings", pa.array(values.tolist()))
    tables = {
        "clusters": pa.table(cells.groupby("cluster").size().reset_index(name="n_items")),
        "profiles": pa.table(statistics.reset_index()),
        "examples": examples.take(np.arange(len(labels))[sampled]),
    }
    return Fit(tables, recipe, recipe.columns, "points", len(labels))
