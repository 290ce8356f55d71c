import numpy as np
import pandas as pd
import pytest

from shoal.readers.infer import sample

ROWS = np.arange(40)
CUSTOMERS = pd.DataFrame(
    {
        "customer": [f"c{row}" for row in ROWS],
        "plan": ["basic", "plus"] * 20,
        "spend": ROWS % 7 + 0.5,
        "active": ROWS % 4 == 0,
        "branch_id": ["north", "south"] * 20,
        "label": ["good", "bad"] * 20,
        "joined": "2024-01-05",
        "comment": [f"said {row % 30} things" for row in ROWS],
        "coupon": ["spring"] * 10 + [None] * 30,
    }
)
ENCODED = ["plan=basic", "plan=plus", "spend", "active=false", "active=true"]


def test_categories_are_taken_but_not_ids_labels_dates_or_free_text(read):
    result = read("points", CUSTOMERS, "a.parquet", categories=True)
    assert (result.columns, result.values[:2]) == (ENCODED, [[1, 0, 0.5, 0, 1], [0, 1, 1.5, 1, 0]])
    assert "branch_id (ids); label (labels); joined (dates); comment (free text); coupon (75% missing)" in result.notes
    assert read("points", CUSTOMERS, "a.parquet").columns == ["spend"]


def test_categories_join_the_named_values(read):
    result = read("points", CUSTOMERS.assign(age=ROWS % 9), "a.parquet", categories=True, values="age", ignore="active")
    assert result.columns == ["age", "plan=basic", "plan=plus"]


def test_new_data_has_the_categories_of_the_fit(read):
    recipe = read("points", CUSTOMERS, "a.parquet", categories=True).recipe
    new = CUSTOMERS[1:5].drop(columns="coupon").assign(region="east")
    result = read("points", new, "b.parquet", categories=True, recipe=recipe)
    assert (result.columns, result.values[0]) == (ENCODED, [0, 1, 1.5, 1, 0])


def test_text_that_turns_out_free_after_the_sample_is_left_out(read, monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_ROWS", 40)
    frame = pd.DataFrame({"note": ["fine"] * 50 + [f"note {row}" for row in range(250)], "x": np.arange(300) % 9})
    result = read("points", frame, categories=True)
    assert (result.columns, len(result.values), "note (free text)" in result.notes) == (["x"], 300, True)


def test_only_points_take_the_flag(read):
    with pytest.raises(ValueError, match="--categories is not an option of curves"):
        read("curves", CUSTOMERS, categories=True)
