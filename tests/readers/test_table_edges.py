"""What lies around a table, or in it, and is not data."""

import gzip

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook

from shoal.readers.formats import lines

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame({"x": RANDOM.random(60).round(3), "y": RANDOM.normal(50, 9, 60).round(1)})
FORMS = ["a.csv", "a.xlsx"]


def with_row(frame, **cells):
    return pd.concat([frame, pd.DataFrame([cells])], ignore_index=True)


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize("others", [["Good", "Average", "Poor"], ["Good", "Poor", "Poor"]])
def test_a_last_row_rated_average_is_data_unless_it_is_the_mean(read, name, others):
    rated = TABLE.assign(rating=others * 20)[["rating", "x", "y"]]
    assert len(read("points", with_row(rated, rating="Average", x=0.9, y=41), name).values) == 61
    mean = with_row(rated, rating="Average", **TABLE.mean().round(2))
    assert read("points", mean, name).values == TABLE.to_numpy().tolist()


def test_a_rating_above_the_total_stays(read):
    rated = TABLE.assign(rating=["Good", "Poor", "Average"] * 20)[["rating", "x", "y"]]
    assert read("points", with_row(rated, rating="Total", **TABLE.sum())).values == TABLE.to_numpy().tolist()


@pytest.mark.parametrize("name", [*FORMS, "a.parquet"])
@pytest.mark.parametrize("summed", [["x", "y"], ["y"]])
def test_an_unlabelled_row_of_sums_is_a_total(read, tiny_blocks, name, summed):
    numbered = TABLE.assign(n=range(1, 61))
    result = read("points", with_row(numbered, **TABLE[summed].sum().round(2)), name)
    assert (result.values, result.rejects) == (TABLE.to_numpy().tolist(), [])
    assert "sums up the others" in result.notes
    assert len(read("points", with_row(TABLE, x=TABLE["x"].sum(), y=1.5 * TABLE["y"].sum()), name).values) == 61


def test_each_file_may_end_in_a_total_but_a_timed_reading_is_none(read, tmp_path):
    timed = TABLE.assign(t=np.arange(60))
    for part in (0, 1):
        rows = timed[30 * part :][:30]
        with_row(rows, **rows[["x", "y"]].sum()).to_csv(tmp_path / f"{part}.csv", index=False)
    result = read("segment", tmp_path / "*.csv")
    assert (result.values, result.rejects) == (TABLE.to_numpy().tolist(), [])
    assert len(read("segment", with_row(timed, t=60, **TABLE.sum())).values) == 61


@pytest.mark.parametrize(("padding", "note"), [(",,,", ",,,see above"), (",", ",checked"), ("", ",,per year")])
def test_notes_beside_a_table(read, padding, note):
    rows = [row + padding for row in TABLE.to_csv(index=False).splitlines()]
    rows[9] = rows[9].removesuffix(padding) + note
    result = read("points", "\n".join([*rows, "," + note]))
    assert (result.values, result.rejects) == (TABLE.to_numpy().tolist(), [])
    assert "beside the table" in result.notes


def test_a_file_of_several_record_types_is_refused(refusal):
    days = [f"300,202401{day:02}," + ",".join(map(str, TABLE["x"][:48])) + ",A,,,20240201," for day in range(1, 9)]
    meters = [row for meter in "12" for row in (f"200,NMI{meter},E1,E1,E1,N1,M{meter},kWh,30,", *days)]
    rows = ["100,NEM12,202402010900,FROM,TO", *meters, "900"]
    padded = [row + "," * (54 - row.count(",")) for row in rows]
    for saved in (rows, padded, rows[:10]):
        assert "records of several types (100, 200, 300" in refusal("curves", "\n".join(saved))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(("rows", "rest"), [(30, 0), (50_000, 0), (30, 30)])
def test_nul_bytes_are_damage(refusal, encoding, rows, rest):
    text = "a,b\n" + "1.5,2\n" * rows + "\0" * (6 * rows) + "3.5,4\n" * rest
    assert f"is damaged: it has NUL bytes from line {rows + 2:,}" in refusal("points", text.encode(encoding))


def test_blank_rows_are_passed_over_once(read, tmp_path):
    path, blank = tmp_path / "a.csv.gz", ",\n" * 2_000_000
    path.write_bytes(gzip.compress(f"{TABLE.to_csv(index=False)}{blank}7,inf\nTotal,9\n{blank}".encode(), 1))
    assert sum(len(block.data) for block in lines.line_blocks(path, "utf-8", 1 << 12)) < 1 << 14
    result = read("points", path)
    assert result.values == TABLE.to_numpy().tolist()
    assert [reject["place"] for reject in result.rejects] == ["a.csv.gz line 2000062"]


def _book():
    book = Workbook()
    book.active.append(["meter", "t", "kwh"])
    for row, value in enumerate(TABLE["x"]):
        book.active.append([None if row % 20 else f"m{row // 20}", row % 20, value])
    for first in (2, 22, 42):
        book.active.merge_cells(f"A{first}:A{first + 19}")
    return book


def test_merged_id_cells(read, tmp_path):
    _book().save(tmp_path / "a.xlsx")
    result = read("curves", tmp_path / "a.xlsx")
    assert (result.ids, result.curves) == (["m0", "m1", "m2"], TABLE["x"].to_numpy().reshape(3, 20).tolist())


def test_a_far_cell_is_passed_over_or_named(read, refusal, tmp_path):
    book = _book()
    book.active["H20000"] = "x"
    book.active["XFD1048576"].number_format = "0.0"
    book.save(tmp_path / "a.xlsx")
    assert not read("curves", tmp_path / "a.xlsx").rejects
    book.active["XFD1048576"] = "x"
    book.save(tmp_path / "a.xlsx")
    assert "reaches to XFD1048576" in refusal("curves", tmp_path / "a.xlsx")


def test_dates_saved_as_numbers_are_not_features(read):
    serials = RANDOM.integers(43_000, 46_000, 60)
    frame = TABLE.assign(signup_date=serials, created_at=serials * 40_000, dob=19700101, sales_to_date=serials)
    result = read("points", frame)
    assert result.columns == ["x", "y", "sales_to_date"] and "signup_date, created_at, dob (dates)" in result.notes


@pytest.mark.parametrize("code", [-200, 9999])
def test_a_frequent_far_value_is_named(read, tiny_blocks, code):
    frame = pd.concat([TABLE] * 5, ignore_index=True)
    frame.loc[::3, "x"] = 0
    assert (
        "--missing"
        not in read(
            "segment", frame.assign(flag=frame.index % 2 * 100, rest=frame["y"].mask(frame.index < 30, 1642))
        ).notes
    )
    frame.loc[280:290, "y"] = code
    assert f"{code} is frequent in y" in (notes := read("segment", frame).notes) and f"--missing {code}" in notes
    assert "--missing" not in read("segment", frame, missing=str(code)).notes
