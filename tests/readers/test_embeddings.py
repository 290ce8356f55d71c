import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

from shoal.readers.formats import source
from shoal.schemas.recipe import Recipe

VECTORS = np.random.default_rng(0).normal(size=(60, 4)).astype(np.float32)
FLOATS = pa.list_(pa.float32())


def _lists(rows=VECTORS, stored=FLOATS):
    return pa.array([None if row is None else list(row) for row in rows], stored)


@pytest.fixture
def saved(tmp_path):
    def saved(name="rows.parquet", **columns):
        path, table = tmp_path / name, pa.table(columns)
        path.parent.mkdir(exist_ok=True)
        if path.suffix == ".parquet":
            pq.write_table(table, path)
        elif path.suffix == ".duckdb":
            with duckdb.connect(path) as connection:
                connection.from_arrow(table).create("rows")
        else:
            write_deltalake(path, table)
        return path

    return saved


@pytest.mark.parametrize("name", ["rows.parquet", "rows.duckdb", "delta"])
@pytest.mark.parametrize("stored", [FLOATS, pa.list_(pa.float32(), 4), pa.large_list(pa.float64())])
def test_a_column_of_lists_is_clustered_alone(read, saved, name, stored):
    others = {"id": [f"d{row}" for row in range(60)], "words": np.arange(60) % 7, "tags": [["a", "b"]] * 60}
    result = read("points", saved(name, vector=_lists([*VECTORS[:-1], None], stored), **others))
    np.testing.assert_array_equal(result.matrix, VECTORS[:-1])
    assert result.matrix.dtype == stored.value_type.to_pandas_dtype()
    assert [(row["item_id"], row["reason"]) for row in result.rejects] == [("d59", "vector is missing")]
    assert (result.recipe.embedding, result.columns[0]) == ("vector", "vector[1]")
    assert result.notes == (
        "Took id as the id; vector as an embedding of 4 numbers. "
        "Left out words (beside an embedding); tags (lists or bytes)."
    )


def test_each_unusable_list_is_rejected_in_its_group_with_its_reason(read, saved, tiny_blocks, monkeypatch):
    monkeypatch.setattr(source, "LIST_ROWS", 25)
    bad = [None, [], [1, 2], [1, None, 3, 4], [1, 2, np.inf, 4]]
    result = read("points", saved(v=_lists([*VECTORS[:50], *bad]), site=["x", "y"] * 27 + ["x"]), by="site")
    np.testing.assert_array_equal(result.matrix, VECTORS[result.numbers])
    assert [(row["item"], row["group_key"], row["reason"]) for row in result.rejects] == [
        (50, "x", "v is missing"),
        (51, "y", "v is empty"),
        (52, "x", "the length of v is not 4: 2"),
        (53, "y", "v holds a missing or infinite number"),
        (54, "x", "v holds a missing or infinite number"),
    ]


def test_lists_that_do_not_look_like_an_embedding_give_way_to_numbers(read, saved):
    ragged, codes = _lists(row[: 1 + at % 4] for at, row in enumerate(VECTORS)), [[at, 7] for at in range(60)]
    path = saved(history=ragged, codes=codes, x=VECTORS[:, 0])
    assert (read("points", path).columns, read("points", path).recipe.embedding) == (["x"], None)
    assert read("points", path, values="codes").values == read("points", saved("b.parquet", c=codes)).values == codes


def test_an_embedding_goes_with_nothing_else(read, refusal, saved):
    path = saved(title=_lists(), body=_lists(-VECTORS), x=VECTORS[:, 0])
    assert "several embeddings, title, body: choose one with --values" in refusal("points", path)
    assert "clustered alone: name either it or x" in refusal("points", path, values="body,x")
    assert "drop --categories" in refusal("points", path, ignore="title", categories=True)
    assert "lists or bytes, not numbers" in refusal("segment", path, values="body")
    assert "are empty" in refusal("points", saved("empty.parquet", v=_lists([[], None])))
    np.testing.assert_array_equal(read("points", path, values="Body").matrix, -VECTORS)


def test_files_may_store_their_lists_differently(read, saved):
    saved("parts/1.parquet", v=_lists(VECTORS[:30], pa.list_(pa.float32(), 4)))
    folder = saved("parts/2.parquet", v=_lists(VECTORS[30:], pa.list_(pa.float64()))).parent
    np.testing.assert_array_equal(read("points", folder).matrix, VECTORS)


def test_new_data_needs_lists_of_the_same_length(read, refusal, saved):
    recipe = read("points", saved(v=_lists())).recipe
    new = read("points", saved("new.parquet", other=_lists(VECTORS[1:2]), V=_lists(VECTORS[:1])), recipe=recipe)
    np.testing.assert_array_equal(new.matrix, VECTORS[:1])
    shorter = saved("short.parquet", v=_lists(VECTORS[:, :3]))
    assert refusal("points", shorter, recipe=recipe) == "the model needs 4 numbers in each v, and short.parquet has 3"
    assert "has no lists there" in refusal("points", "v\n1\n", recipe=recipe)


def test_a_recipe_stored_without_the_key_has_no_embedding(read):
    stored = read("points", "a,b\n1,5\n3,2\n").recipe.stored()
    del stored["embedding"]
    assert Recipe.from_stored(stored).embedding is None
