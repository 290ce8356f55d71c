import numpy as np
import pandas as pd
import pytest

from helpers import write_table
from shoal.explain.sentences import describe_clusters

WOBBLE = np.tile([-1.0, 0, 0, 0, 1], 20)
GROUP = np.repeat([0, 1, 2], 100)


@pytest.fixture
def sentences(labelled, tmp_path):
    def sentences(labels, options=None, **columns):
        path = write_table(tmp_path / "rows.parquet", pd.DataFrame(columns))
        return describe_clusters(labelled(path, labels, **options or {}))

    return sentences


def around(*centres, by):
    return np.concatenate([centre + by * WOBBLE for centre in centres])


def test_the_telling_columns_are_named_in_their_units(sentences):
    found = sentences(
        np.array([7, 2, 4])[GROUP],
        Income=around(78_234, 50_100, 21_000, by=3000),
        born=around(1957, 1984, 1984, by=12),
        shoe=np.tile(np.arange(36, 46), 30),
        fee=np.full(300, 0.1),
    )
    assert found == {
        2: "Middling Income (typically 50,000); high born (1984).",
        4: "Low Income (typically 21,000).",  # Its birth years do not part it from cluster 2, its only rival left.
        7: "High Income (typically 78,000); low born (1957).",
    }


def test_a_category_is_named_by_the_value_that_the_cluster_has(sentences):
    plan = ["basic"] * 90 + ["a=b"] * 110 + ["basic"] * 30 + ["plus"] * 30 + ["pro"] * 40
    found = sentences(GROUP, {"categories": True}, plan=plan, member=GROUP // 2)
    assert "plan is basic (90%)" in found[0]
    assert "plan is a=b (100%)" in found[1]
    assert found[2] == "member is 1; plan is often pro (40%)."


def test_a_median_that_hides_the_difference_gives_way_to_the_mean(sentences):
    found = sentences(GROUP // 2, returns=[0] * 260 + [5] * 40)
    assert found == {0: "returns is 0.", 1: "High returns (2 on average)."}


@pytest.mark.parametrize(("unit", "low", "high"), [(1e-200, "1e-200", "5e-200"), (1e90, "1e+90", "5e+90")])
def test_the_words_do_not_depend_on_the_unit(sentences, unit, low, high):
    found = sentences(GROUP[:200], x=around(1, 5, by=0.1) * unit)
    assert found == {0: f"Low x (typically {low}).", 1: f"High x (typically {high})."}


def test_large_values_keep_the_digits_that_differ(sentences):
    assert sentences(GROUP[:200], x=around(1e9 + 20, 1e9 + 70, by=2))[1] == "High x (typically 1,000,000,070)."


def test_nothing_is_made_up_where_nothing_differs(sentences):
    assert set(sentences(GROUP, x=around(5, 5.01, 5, by=1)).values()) == {"No single column sets it apart."}
    assert sentences(0 * GROUP, x=around(1, 2, 3, by=1)) == {0: "There is no other to set it apart from."}


def test_an_embedding_is_told_by_the_items_nearest_in_direction(sentences):
    angles = np.array([0.5, 0.02, -0.5, 0, -0.03, 2, 2])
    vectors = list(np.column_stack([np.cos(angles), np.sin(angles)]) * np.array([9, 1, 9, 1, 1, 1, 1])[:, None])
    labels = [0] * 5 + [1] * 2
    named = sentences(labels, id=list("abcdefg"), v=vectors)
    assert named == {0: "Typical items: d, b and e.", 1: "Typical items: f and g."}
    assert sentences(labels, v=vectors)[1] == "Typical items: 5 and 6."
