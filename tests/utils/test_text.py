"""Users' text in tables, CSV and JSON."""

import csv
import io
import json

import pytest

from rrfd._utils.text import write_rows


def test_names_stay_text():
    names = ["=HYPERLINK(1)", " +1", "-x", "@a", 'a,"b"', "\x1b[2J\nrow", "木 é", "bad\udcff"]
    rows = [{"file": name, "score": -1.5} for name in names]
    outputs = {style: io.StringIO() for style in ("csv", "json", "table")}
    for style, out in outputs.items():
        write_rows(rows, style, out)
    assert list(csv.reader(io.StringIO(outputs["csv"].getvalue())))[1:] == [
        [cell, "-1.5"]
        for cell in [
            "'=HYPERLINK(1)",
            "' +1",
            "'-x",
            "'@a",
            'a,"b"',
            r"\x1b[2J\nrow",
            "木 é",
            r"bad\udcff",
        ]
    ]
    assert json.loads(outputs["json"].getvalue()) == rows
    assert all(line.isprintable() for line in outputs["table"].getvalue().split("\n"))
    assert outputs["table"].getvalue().count("\n") == len(rows) + 1


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    "text", ["a;=1", "a;;+1;-1", "a; @b", 'a;"=1"', '"=1', "a,b;=1", "a\t=1", "a\r=1", b"a;=1"]
)
def test_no_delimiter_uncovers_a_formula(text, delimiter):
    write_rows([{"file": text, text: text}], "csv", out := io.StringIO())
    cells = [c for row in csv.reader(out.getvalue().splitlines(), delimiter=delimiter) for c in row]
    assert cells
    assert not any(cell.lstrip(' "').startswith(tuple("=+-@")) for cell in cells)
