import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandera.errors import SchemaError

from shoal.engine.blocks import Rows
from shoal.readers.batches import REJECTS
from shoal.schemas.input import InputLedger
from shoal.schemas.reading import ReadOptions

VALUES = np.random.default_rng(0).normal(size=(30, 2)).round(2)
TABLE = pd.DataFrame(VALUES, columns=["a", "b"])


def _reasons(result):
    return {reject["item"]: reject["reason"] for reject in result.rejects}


def test_only_measurements_are_features(read):
    frame = TABLE.assign(
        n=np.random.default_rng(0).permutation(30) + 1,
        customer_id=np.arange(30) * 7,
        storeId=3,
        zip=[f"{code:05}" for code in range(990, 1050, 2)],
        colour="red",
        target=1,
        sparse=[1.5] * 5 + [None] * 25,
    )
    result = read("points", frame)
    assert (result.columns, result.ids[:2]) == (["a", "b"], ["0", "7"])
    for words in ("n (row numbers)", "storeId, zip (ids)", "colour (text)", "target (labels)", "83% missing"):
        assert words in result.notes
    assert read("points", frame, values="target,n").columns == ["target", "n"]


def test_shuffled_row_numbers_beyond_the_sample(read):
    frame = pd.DataFrame({"n": np.random.default_rng(0).permutation(30_000), "a": 1.5})
    assert read("points", frame, "a.parquet").columns == ["a"]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_whole_numbers_among_infinities_are_no_row_numbers(read):
    result = read("points", "n,a\n1,1.5\n2,2.5\n3,0.5\ninf,1.5\ninf,2.5\n")
    assert (result.columns, len(result.rejects)) == (["n", "a"], 2)


def test_faulty_rows_are_rejected_with_the_reason(read):
    frame = TABLE.astype(object).assign(size=2.0)
    frame.loc[1, "a"], frame.loc[2, "b"], frame.loc[3, "a"], frame.loc[4, "b"] = -200, np.inf, "ca. 3", "void"
    frame.loc[5, "size"], frame.loc[6, "size"] = -1, 0
    result = read("points", frame, missing=[-200, "void"], weight="size")
    assert _reasons(result) == {2: "b is infinite", 5: "the weight size is negative or infinite: -1"}
    assert np.argwhere(np.isnan(result.values)).tolist() == [[1, 0], [2, 0], [3, 1]] and "3 rows with" in result.notes
    assert result.batches[0].data.weights[:6].tolist() == [2, 2, 2, 2, 0, 2]
    assert "'ca. 3' at data.csv line 5" in result.notes


def test_named_categories_are_encoded_as_in_the_fit(read, refusal):
    fitted = read("points", "kind,a\nred,1\nblue,5\n,2\nred,3\n", values="kind,a")
    assert fitted.columns == ["kind=blue", "kind=red", "a"]
    np.testing.assert_array_equal(fitted.values, [[0, 1, 1], [1, 0, 5], [np.nan, np.nan, 2], [0, 1, 3]])
    assert read("points", "A,Kind\n4,red\n", recipe=fitted.recipe).values == [[0, 1, 4]]
    unseen = read("points", "kind,a\ngreen,4\n", recipe=fitted.recipe)
    assert (unseen.values, "green" in unseen.notes) == ([[0, 0, 4]], True)
    many = pd.DataFrame({"kind": [f"k{n}" for n in range(300)], "a": 1.5})
    assert "over 200 different values" in refusal("points", many, values="kind,a")


def test_positions(read, refusal):
    content = "x,y,speed\n179.9,10,1\n-179.9,10,5\n0,0,2\n20,91,3\n181,5,1\n170,11,1\n171,12,8\n"
    result = read("points", content, lat="y", lon="x")
    assert (result.columns, result.values[:2]) == (["y", "x"], [[10, 179.9], [10, -179.9]])
    assert _reasons(result) == {
        2: "the position is exactly (0, 0), far from all others",
        3: "the latitude y is outside -90 to 90: 91",
        4: "the longitude x is outside -180 to 180: 181",
    }
    assert [0, 0, 2] in read("points", content + "0.1,0.2,1\n", lat="y", lon="x", values="speed").values
    assert "swapped" in refusal("points", content, lat="x", lon="y")


def test_groups_match_a_plain_filter(read, tiny_blocks):
    frame = pd.concat([TABLE] * 4).assign(g=np.random.default_rng(0).choice(["01", "1", "NA", None], 120))
    result = read("points", frame, by="g")
    for key in ("01", "1", "NA"):
        own = [batch for batch in result.batches if batch.group_key == key]
        assert (
            np.vstack([batch.data.values for batch in own]).tolist()
            == frame[frame.g == key][["a", "b"]].values.tolist()
        )
        assert all(len(batch.items) == 7 for batch in own[:-1])
    assert set(_reasons(result).values()) == {"g is blank"}


def test_sequences_come_in_time_order_one_after_another(read, tiny_blocks):
    frame = TABLE.assign(batch=np.repeat([3, 1, 2], 10), t=np.tile(np.arange(10) / 2, 3)).sample(frac=1, random_state=0)
    result = read("segment", frame)
    order = {key: rank for rank, key in enumerate(frame["batch"].unique())}
    expected = (
        frame.reset_index(drop=True).assign(rank=lambda rows: rows["batch"].map(order)).sort_values(["rank", "t"])
    )
    assert (result.values, result.numbers) == (expected[["a", "b"]].values.tolist(), list(expected.index))
    assert np.concatenate([batch.times for batch in result.batches]).tolist() == list(expected["t"])
    assert [7 * index + start for index, batch in enumerate(result.batches) for start in batch.starts] == [0, 10, 20]


def test_gaps_in_a_sequence(read):
    frame = TABLE.assign(t=range(30))
    frame.loc[[2, 3, *range(10, 17)], ["a", "b"]], frame.loc[20, "a"], frame.loc[25, "b"] = (np.nan, np.nan, np.inf)
    result = read("segment", frame)
    assert _reasons(result) == dict.fromkeys(range(10, 17), "in a long gap with no readings") | {
        25: "a value is infinite"
    }
    assert np.isnan(result.matrix).sum() == 5
    assert "Passed over 5 missing" in result.notes


def test_repeated_times_in_a_sequence(read):
    result = read("segment", "time,a\n1,1\n2,4\n3,9\n2,6\n4,0\n")
    assert (result.values, result.numbers) == ([[1], [5], [5], [9], [0]], [0, 1, 3, 2, 4])
    coarse = read("segment", TABLE.assign(time=np.arange(30) // 10))
    assert coarse.values == VALUES.tolist()


def test_a_temperature_or_a_cycle_is_not_the_time(read):
    result = read("segment", TABLE.assign(T=VALUES[:, 0] + 20, hour=np.arange(30) % 8))
    assert (result.columns, result.numbers) == (["a", "b", "T", "hour"], list(range(30)))


@pytest.mark.parametrize(("values", "items"), [([[1.0], [np.inf]], [0, 1]), ([[1.0], [2.0]], [0, 2])])
def test_the_ledger_catches_a_broken_promise(values, items):
    ledger = InputLedger(ReadOptions(kind="points", input="a.csv"), width=1)
    ledger.record(Rows(np.array(values)), np.array(items))
    with pytest.raises(SchemaError):
        ledger.validate(pa.Table.from_pylist([], REJECTS))
