"""A file as people save it reads like a clean one, or is refused with the cause."""

import gzip
import lzma

import numpy as np
import pytest

CLEAN = "name,Größe,cost\n007,1.5,1200\n7,-2.25,30\nNA,3,4.5\nZoë,4,5\n"
VALUES = [[1.5, 1200], [-2.25, 30], [3, 4.5], [4, 5]]
EUROPEAN = "name;Größe;cost\n007;1,5;1.200\n7;-2,25;30\nNA;3;4,5\nZoë;4;5\n"

SAVED = {
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no final line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace(",", "   ").replace("\n", "\n  "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "all quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "spaces before quotes": '"' + CLEAN.replace(",", '", "').replace("\n", '"\n"')[:-1],
    "decimal commas": EUROPEAN,
    "thousands spaces": EUROPEAN.replace("1.200", "1\N{NO-BREAK SPACE}200,00"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "currency": CLEAN.replace("1200", '"$1,200.00"').replace(",30", ",30 €"),
    "accountants' minus": CLEAN.replace("-2.25", "(2.25)"),
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "title": "Costs, by name\n\n" + CLEAN,
    "export details": "Exported,2024-01-31\nRows,4\n\n" + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "group names above": ",size,money\n" + CLEAN,
    "units below": CLEAN.replace("cost\n", "cost\n,m,EUR\n"),
    "blank rows": CLEAN.replace("\n7", "\n\n,,\n  \n7") + ",,\n\n",
    "blank columns": CLEAN.replace(",", ",,").replace("\n", ",,\n"),
    "totals": CLEAN + "\nTotal,6.25,1239.5\nSource: ledger\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_read_alike(read, form):
    result = read("points", SAVED[form])
    assert (result.ids, result.columns) == (["007", "7", "NA", "Zoë"], ["Größe", "cost"])
    assert result.values == VALUES
    assert not result.rejects


@pytest.mark.parametrize(("name", "compress"), [("a.csv.gz", gzip.compress), ("A.TSV.XZ", lzma.compress)])
def test_compressed(read, name, compress):
    assert read("points", compress(CLEAN.encode("utf-16")), name).values == VALUES


def test_skipped_lines_are_said(read):
    notes = read("points", "Report\n" + SAVED["totals"]).notes
    assert "above line 2" in notes
    assert "'Total'" in notes


def test_names_match_loosely(read):
    assert read("points", "Body Mass ,b\n5,1\n9,7\n", values="body_mass").columns == ["Body Mass"]


@pytest.mark.parametrize(
    ("content", "option", "first"),
    [('a,b\n"1,234",9\n"5,678",2\n', "point", 1234), ("a;b\n1.234;9\n5.678;2\n", "point", 1.234)],
)
def test_an_ambiguous_number_names_its_option(read, refusal, content, option, first):
    message = refusal("points", content)
    assert "data.csv line 2" in message
    assert "--decimal" in message
    assert read("points", content, decimal=option).values[0][0] == first


def test_one_column_with_decimal_commas(read):
    assert read("segment", "level\n1,5\n2,25\n3\n").values == [[1.5], [2.25], [3]]


def test_a_late_fraction_is_not_rounded(read):
    assert read("segment", "a,b\n" + "1,7\n" * 20_000 + "1.6,7\n", values="a,b").values[-1] == [1.6, 7]


def test_a_late_accent_in_a_windows_file(read):
    content = "id,a\n" + "".join(f"row{row},{row % 7}\n" for row in range(40_000)) + "Zoë,3\n"
    assert read("points", content.encode("cp1252")).ids[-1] == "Zoë"


def test_no_header_loses_no_row(read):
    result = read("points", "1.5,2\n3,4.5\n9,1\n")
    assert result.values == [[1.5, 2], [3, 4.5], [9, 1]]
    assert "no header" in result.notes
    assert read("points", "5,9\n3,4.5\n9,1\n", header=1).columns == ["5", "9"]


def test_pandas_row_names_are_ids(read):
    result = read("points", ",0,1\n0,1.5,2\n1,3,4.5\n5,9,1\n")
    assert (result.ids, result.columns) == (["0", "1", "5"], ["0", "1"])


def test_a_first_row_without_numbers_is_a_reject(read):
    result = read("points", "name,a,b\nx,NA,NA\ny,1,2\nz,5,4\n")
    assert [(reject["item_id"], reject["place"]) for reject in result.rejects] == [("x", "data.csv line 2")]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_blocks_keep_quoted_line_ends_and_line_numbers(read, tiny_blocks, line_end):
    random = np.random.default_rng(0)
    lines, expected, places = ["id,remark,a"], [], []
    for row in range(300):
        remark = random.choice(["plain", '"two\nlines"', '"a ""quote"", and a comma"', ""])
        value = "" if row % 17 == 5 else row / 4
        if value == "":
            places.append(f"data.csv line {sum(line.count(chr(10)) + 1 for line in lines) + 1}")
        else:
            expected.append([value])
        lines += [f"r{row},{remark},{value}", *[""] * (row % 23 == 0)]
    result = read("points", line_end.join([*lines, "Total,,1"]))
    assert result.values == expected
    assert [reject["place"] for reject in result.rejects] == places


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "0 rows"),
        ("a,b\n", "0 rows"),
        ("a,b\n1,2\n3,4\n1,200,5\n6,7\n", "line 4: 3 cells where 2"),
        ('n,a\nx,1\ny,3\n"z,2\nw,3\nv,1\n', "line 4: a quote is opened"),
        ('[{"a": 1, "b": 2}]', "not a table"),
        ("a,b\nx,y\nz,w\n", "no numbers"),
        (bytes(range(256)) * 4, "data.csv is not"),
    ],
)
def test_broken_files(refusal, content, words):
    assert words in refusal("points", content)


def test_limits(refusal, monkeypatch):
    monkeypatch.setattr("shoal.readers.formats.source.MAX_COLUMNS", 2)
    assert "3 columns and the limit is 2" in refusal("points", CLEAN)
    monkeypatch.setattr("shoal.readers.formats.lines.MAX_LINE_BYTES", 1 << 18)
    assert "line over the limit" in refusal("points", "1" * (1 << 20))


def test_comments_and_r_row_names(read):
    assert read("points", "# made by, or for, x\na,b\n1,5\n4,2\n").columns == ["a", "b"]
    result = read("points", '"a" "b"\n"x" 1.5 5\n"y" 7 3\n', "a.txt")
    assert (result.ids, result.columns) == (["x", "y"], ["a", "b"])


def test_new_data_without_a_header_needs_the_same_width(read, refusal):
    fitted = read("points", "1.5,2\n3,4.5\n9,1\n").recipe
    assert "3 unnamed columns" in refusal("points", "7,1.5,2\n", recipe=fitted)


def test_a_remark_on_the_first_row_does_not_make_it_the_header(read):
    assert read("points", ",a,b,remark\n0,1.5,5,new\n1,4,2,\n2,7,3,\n3,6,9,\n").ids == ["0", "1", "2", "3"]


def test_separators_inside_quotes_do_not_count(read):
    result = read("points", 'a,"x; y",b\n1.5,"p; ""q""",5\n4,"r; s",2\n')
    assert (result.ids, result.values) == (['p; "q"', "r; s"], [[1.5, 5], [4, 2]])
