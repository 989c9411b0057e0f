"""Users' text in tables, CSV and JSON."""

import csv
import io
import json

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
