"""One curve a row: the columns' names give the order of the readings."""

import calendar
from datetime import time

import numpy as np
import pandas as pd
import pytest

MONTHS = list(calendar.month_abbr[1:])
WINTER = pd.date_range("2023-12-20", periods=50)
IN_ORDER = {
    "fiscal year": MONTHS[3:] + MONTHS[:3],
    "two years": MONTHS * 2,
    "week from Sunday": ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"],
    "weeks from autumn": [f"w{week}" for week in [*range(40, 53), *range(1, 40)]],
    "gas day": [f"h{hour}" for hour in [*range(6, 24), *range(6)]],
    "months as numbers": [str(month) for month in [*range(4, 13), 1, 2, 3]],
    "months with years": list(pd.date_range("2022-04", periods=30, freq="MS").strftime("%b-%y")),
    "half hours as intervals": [
        f"{n // 2:02}:{n % 2 * 30:02}-{(n + 1) // 2:02}:{(n + 1) % 2 * 30:02}" for n in range(48)
    ],
} | {form: list(WINTER.strftime(form)) for form in ("%b %d", "%d-%b", "%d/%m", "%m-%d", "%a %d %b", "%B %d", "%d.%m.")}


def table(names, order=None):
    curves = np.arange(len(names)) * np.arange(1, 5)[:, None] + 0.5
    order = range(len(names)) if order is None else order
    frame = pd.DataFrame(curves[:, order], columns=[names[place] for place in order])
    frame.insert(0, "store", list("abcd"))
    return frame, curves.tolist()


@pytest.mark.parametrize("form", IN_ORDER)
def test_steps_that_wrap_or_lack_a_year_keep_the_order_of_the_file(read, form):
    frame, curves = table(IN_ORDER[form])
    result = read("curves", frame)
    assert (result.curves, result.ids) == (curves, list("abcd"))


@pytest.mark.parametrize("names", [MONTHS, [f"h{hour}" for hour in range(24)], IN_ORDER["months with years"]])
def test_steps_in_reverse_are_put_in_order(read, names):
    frame, curves = table(names, range(len(names))[::-1])
    assert read("curves", frame).curves == curves


@pytest.mark.parametrize("names", [MONTHS, [f"h{hour}" for hour in range(24)]])
def test_steps_sorted_as_text_are_put_in_order(read, names):
    frame, curves = table(names, np.argsort(names))
    assert read("curves", frame).curves == curves


def test_days_without_a_year_keep_their_order_in_a_column_too(read, refusal):
    days = WINTER.strftime("%b %d")
    frame = pd.DataFrame({"store": np.repeat(["a", "b"], 50), "day": np.tile(days, 2), "sales": np.arange(100) ** 2})
    assert read("curves", frame).curves == (np.arange(100) ** 2).reshape(2, 50).tolist()
    assert "'Dec 20', with no year" in refusal("curves", frame, time="day")


def test_a_workbooks_day_ends_at_24_00(read, tmp_path):
    from openpyxl import Workbook

    book = Workbook()
    book.active.append(["meter", *(time(step // 2, step % 2 * 30) for step in range(1, 48)), 1])
    book.active.cell(1, 49).number_format = "h:mm"
    for meter in range(3):
        book.active.append([f"M{meter}", *(np.arange(48) ** 2 + meter).tolist()])
    book.save(tmp_path / "a.xlsx")
    result = read("curves", tmp_path / "a.xlsx")
    assert result.curves[0] == (np.arange(48) ** 2).tolist()
    assert (result.reading.axis.start, result.reading.axis.end) == (0.5, 24)
