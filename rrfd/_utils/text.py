"""Users' text (file names, labels), written so that it stays text."""

import csv
import json
import re
from collections.abc import Sequence
from numbers import Number
from typing import Any, TextIO

Row = dict[str, Any]

# Where a formula could start. In many locales a spreadsheet splits CSV at semicolons, even within
# quotes that began after a comma, and then drops the quotes and spaces that lead a piece.
_BEFORE_FORMULA = re.compile(r'(?:^|(?<=;))(?=[\s"]*[-=+@－＝＋＠])')


def printable(text: object) -> str:
    """Spell out control characters and undecodable bytes, which a terminal would act on."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def write_rows(rows: Sequence[Row], style: str, out: TextIO) -> None:
    """Write rows as a "table", as "csv" or as "json"."""
    if style == "json":
        print(json.dumps(rows, indent=2), file=out)
    elif rows and style == "csv":
        lines = [list(rows[0]), *(row.values() for row in rows)]
        csv.writer(out, lineterminator="\n").writerows(map(_spreadsheet_cell, x) for x in lines)
    elif rows:
        table = [list(rows[0]), *([_table_cell(value) for value in row.values()] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for line in table:
            print("  ".join(map(str.ljust, line, widths)).rstrip(), file=out)


def _spreadsheet_cell(value: object) -> object:
    """A CSV cell, with an apostrophe before any text that a spreadsheet would run as a formula."""
    if value is None or isinstance(value, Number):
        return value
    return _BEFORE_FORMULA.sub("'", printable(value))  # which spells out tabs and line ends


def _table_cell(value: object) -> str:
    return f"{value:.3f}" if isinstance(value, float) else printable(value)
