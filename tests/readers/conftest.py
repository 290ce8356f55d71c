import json
from dataclasses import dataclass
from itertools import count, pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from shoal.engine.job_runner import JobRunner
from shoal.errors import InputError
from shoal.readers.assemble import spool, survey
from shoal.readers.batches import Reading
from shoal.readers.formats import source, text
from shoal.readers.formats.inputs import Files
from shoal.readers.read import read_input
from shoal.schemas.reading import ReadOptions
from shoal.schemas.recipe import Recipe


@dataclass
class Result:
    batches: list
    reading: Reading

    def _items(self, name):
        return [entry for batch in self.batches for entry in batch.items[name].to_pylist()]

    numbers = property(lambda self: self._items("item"))
    ids = property(lambda self: self._items("item_id"))
    observed = property(lambda self: self._items("observed_at"))
    columns = property(lambda self: self.reading.columns)
    rejects = property(lambda self: self.reading.rejects.to_pylist())
    notes = property(lambda self: " ".join(self.reading.notes))
    recipe = property(lambda self: Recipe.from_stored(json.loads(json.dumps(self.reading.recipe.stored()))))
    matrix = property(lambda self: np.vstack([batch.data.values for batch in self.batches]))
    values = property(lambda self: self.matrix.tolist())

    @property
    def curves(self):
        """The first channel of each."""
        return [
            batch.data.values[start:stop, 0].tolist()
            for batch in self.batches
            for start, stop in pairwise(batch.data.offsets)
        ]

    @property
    def positions(self):
        return [
            np.linspace(0, 1, stop - start) if (data := batch.data).positions is None else data.positions[start:stop]
            for batch in self.batches
            for start, stop in pairwise(batch.data.offsets)
        ]


@pytest.fixture
def read(tmp_path):
    """Read a path, or text, bytes or a data frame that is first saved under `name`."""
    folders = count()

    def read(kind, content, name="data.csv", recipe=None, **options):
        folder = tmp_path / f"read{next(folders)}"
        (folder / "scratch").mkdir(parents=True)
        path = content if isinstance(content, Path) else folder / name
        if isinstance(content, pd.DataFrame):
            save = {".csv": content.to_csv, ".parquet": content.to_parquet, ".xlsx": content.to_excel}
            save[path.suffix](path, index=False)
        elif not isinstance(content, Path):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        batches = []
        options = ReadOptions(kind=kind, input=str(path), **options)
        result = Result(batches, read_input(Files(options), batches.append, JobRunner(folder / "scratch"), recipe))
        numbers = result.numbers + [reject["item"] for reject in result.rejects]
        assert sorted(numbers) == list(range(len(numbers))), "an item vanished or was doubled"
        return result

    return read


@pytest.fixture
def refusal(read):
    def refusal(*arguments, **options):
        with pytest.raises(InputError) as raised:
            read(*arguments, **options)
        assert "\n" not in str(raised.value)
        return str(raised.value)

    return refusal


@pytest.fixture
def tiny_blocks(monkeypatch):
    """Small inputs take the paths of huge ones: many chunks, a spool on disk, and many batches."""
    monkeypatch.setattr(text, "BLOCK_BYTES", 600)
    monkeypatch.setattr(text, "BLOCK_BYTES_PER_COLUMN", 1)
    monkeypatch.setattr(survey, "SLABS_AT_ONCE", 3)
    monkeypatch.setattr(source, "CHUNK_ROWS", 11)
    monkeypatch.setattr(spool, "MERGED_CHUNKS", 3)
    monkeypatch.setattr("shoal.engine.job_runner.MEMORY_BUDGET", 2000)
    monkeypatch.setattr("shoal.engine.blocks.MIN_BLOCK_ROWS", 3)
    monkeypatch.setattr("shoal.engine.blocks.MAX_BLOCK_ROWS", 7)
