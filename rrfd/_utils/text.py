"""Users' text (file names, labels), written so that it stays text."""

import csv
import json
from collections.abc import Sequence
from typing import Any, TextIO

Row = dict[str, Any]


def printable(text: object) -> str:
    """Spell out control characters and undecodable bytes, which a terminal would act on."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def write_rows(rows: Sequence[Row], style: str, out: TextIO) -> None:
    """Write rows as a "table", as "csv" or as "json"."""
    if style == "json":
        print(json.dumps(rows, indent=2), file=out)
    elif rows and style == "csv":
        cells = [[_spreadsheet_cell(value) for value in row.values()] for row in rows]
        csv.writer(out, lineterminator="\n").writerows([list(rows[0]), *cells])
    elif rows:
        table = [list(rows[0]), *([_table_cell(value) for value in row.values()] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for line in table:
            print("  ".join(map(str.ljust, line, widths)).rstrip(), file=out)


def _spreadsheet_cell(value: object) -> object:
    """A CSV cell, with a quote before any text that a spreadsheet would run as a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _table_cell(value: object) -> str:
    return f"{value:.3f}" if isinstance(value, float) else printable(value)
