"""Files with odd headers, numbers and dates give a result or one message, never another error.

`FUZZ_CASES=20000 pytest tests/readers/test_fuzz.py` is the long run.
"""

import csv
import io
import os
import random
from contextlib import suppress
from pathlib import Path

import pytest

from shoal.cli.app import invoke
from shoal.errors import InputError

CASES = int(os.environ.get("FUZZ_CASES", "300"))
NAMES = (
    "id|ID|meter|Unit|name|t|time|Time|date|Date|timestamp|hour|minute|period|year|month|day|value|kWh|x|y|label|file|"
    "index||lat|Total|0|1|2|3|1e999|nan|-1|1,5|h0|h1|h2|w53|Jan|Feb|Mon|Jan 02|Feb-24|2024-01-31|31/01/2024|13/13/13|"
    '00:00|00:30|24:00|99:99|1 pm|2024Q5|a (2)|#|# a|"|Größe|²|٣|h²|h٣|\u017f|İ|created_at|\ufeff|t99999999999999999999'
)
ODD_CELLS = (
    "| |NA|?|-|#DIV/0!|inf|-Infinity|nan|1e400|1e-400|1e99|-0|0x10|1_000|1,234|1.234|1.234,5|1,2,3|(12)|12-|(-)|$|12 %|"
    "½|²|٣|\uff11\uff12|+-1|.|,|1e|007|99999999999999999999999|Total|Average|\"|'|\n|\r|\u2028|\x1b|True|0000-00-00|"
    "9999-12-31|0001-01-01|2024-02-30|31.02.2024|1/2/3|2024-01-01T24:00|2024-01-01 25:61|2024-01-01T00:00+99:99|"
    "2024-01-01T00:00Z|12:60|999:00|13 pm|Jan 00|Sept 31, 2024|2024Q4|20240230|2024-03-31 02:30|2024-01-01 00:00:60|"
    "2024-01-01 - x|00:00-|45292.5|1e18|-200"
)
NAMES, ODD_CELLS = NAMES.split("|"), ODD_CELLS.split("|")
COLUMNS = [
    lambda row: f"m{row // 12}",
    lambda row: str(row // 12),
    lambda row: str(row % 12),
    lambda row: str(row % 48 + 1),
    lambda row: str(row * row % 17 / 4),
    lambda row: str(row * row % 13 / 8).replace(".", ","),
    lambda row: f"{row * 997 % 5000:,}",
    lambda row: "5",
    lambda row: "",
    lambda row: f"2024-03-{28 + row // 12 % 4} {row % 12 * 2:02}:00",
    lambda row: f"2024-03-31T{row % 24:02}:00+0{row // 24}:00",
    lambda row: f"{row % 28 + 1}/{row // 28 + 1}/24",
    lambda row: f"{row // 12 + 1:02}.01.2024",
    lambda row: f"Jan {row % 30 + 1}",
    lambda row: f"{row % 12}:30",
    lambda row: f"{row % 12}:00 - {row % 12 + 1}:00",
    lambda row: str(45292 + row / 12),
    lambda row: str(1_700_000_000 + row * 7200),
    lambda row: str(20240101 + row // 12),
]
OPTIONS = {
    "points": [{}, {}, {"decimal": "comma"}, {"header": 0}, {"header": 2}, {"missing": "-200,NA"}],
    "curves": [{}, {"period": "day"}, {"period": "week", "timezone": "Europe/Paris"}, {"window": 4}]
    + [{"layout": layout} for layout in ("long", "rows", "columns")],
    "segment": [{}, {"date_order": "mdy"}, {"timezone": "Europe/Paris", "source_timezone": "UTC"}],
}


def make_case(seed):
    draw = random.Random(seed)
    columns = draw.choices(COLUMNS, k=draw.randint(0, 4)) + [COLUMNS[4]] * draw.randint(0, 3) or [COLUMNS[4]]
    header = draw.choices(NAMES, k=len(columns))
    rows = [header] + [[column(row) for column in columns] for row in range(draw.choice([0, 1, 3, 48, 48, 48]))]
    for _ in range(draw.choice([0, 1, 2, 8, 40])):
        row = draw.choice(rows)
        place = draw.randrange(len(row) + 1)
        row[place : place + draw.choice([1] * 20 + [0, 2])] = [draw.choice(ODD_CELLS)]
    for _ in range(draw.choice([0, 0, 1, 3])):
        rows.insert(draw.choice([0, 1, len(rows)]), draw.choices(NAMES + ODD_CELLS, k=draw.randint(0, len(header))))
    text = io.StringIO()
    csv.writer(text, delimiter=draw.choice(",,;\t| "), lineterminator=draw.choice(["\n", "\r\n", "\r"])).writerows(rows)
    kind = draw.choice(list(OPTIONS))
    options = dict(draw.choice(OPTIONS[kind]))
    if draw.random() < 0.3 and header[-1] != header[0] and options.get("layout") != "columns":
        role = draw.choice(["id", "by"] + ["time"] * 3 * (kind != "points"))
        options[role] = ",".join(header[: draw.randint(1, 2)])
    return kind, text.getvalue().encode(), options


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_reader_gives_a_result_or_one_message(read):
    failures = {}
    for seed in range(CASES):
        kind, content, options = make_case(seed)
        try:
            with suppress(InputError):
                read(kind, content, recipe=read(kind, content, **options).recipe, **options)
        except Exception as error:
            failures[seed] = repr(error)
    assert not failures


def test_the_command_exits_with_0_or_2(shoal):
    statuses = {}
    for seed in range(CASES, CASES + CASES // 6):
        kind, content, options = make_case(seed)
        Path(f"{seed}.csv").write_bytes(content)
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        statuses[seed] = invoke([kind, f"{seed}.csv", "--direct", *flags])
    assert {seed: status for seed, status in statuses.items() if status not in (0, 2)} == {}
    assert set(statuses.values()) == {0, 2}
