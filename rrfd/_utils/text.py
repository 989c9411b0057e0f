"""Users' text (file names, labels), written so that it stays text."""

import csv
import json
import math
import re
from collections.abc import Sequence
from numbers import Number
from typing import Any, TextIO

Row = dict[str, Any]

# Where a formula could start. In many locales a spreadsheet splits CSV at semicolons, even within
# quotes that began after a comma, and then drops the quotes and spaces that lead a piece.
_PIECE_START, _FORMULA_AHEAD = r"(?:^|(?<=;))", r'(?=[\s"]*[-=+@－＝＋＠])'
_BEFORE_FORMULA = re.compile(_PIECE_START + _FORMULA_AHEAD)
_GUARD = re.compile(f"{_PIECE_START}'{_FORMULA_AHEAD}")
_ESCAPE = re.compile(r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5})")  # as ``printable`` writes


def printable(text: object) -> str:
    """Spell out control characters and undecodable bytes, which a terminal would act on."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def clipped(text: object, most: int) -> str:
    """As ``printable``, in at most this many characters. Names differ at their ends, which stay."""
    whole = printable(text)
    return whole if len(whole) <= most else f"{whole[: (most - 1) // 2]}…{whole[-(most // 2) :]}"


def write_json(value: object, out: TextIO) -> None:
    """Write valid JSON, which has null for NaN and infinity."""
    print(json.dumps(_finite(value), indent=2), file=out)


def _finite(value: object) -> object:
    if isinstance(value, dict):
        return {name: _finite(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_rows(rows: Sequence[Row], style: str, out: TextIO) -> None:
    """Write rows as a "table", as "csv" or as "json"."""
    if style == "json":
        write_json(rows, out)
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


def unguarded(cell: str) -> str:
    """The text that ``write_rows`` would write to a CSV as this cell."""

    def unescaped(match: re.Match[str]) -> str:
        character = chr(int(match[1][1:], 16))
        return match[0] if character.isprintable() or character == "\0" else character

    return _ESCAPE.sub(unescaped, _GUARD.sub("", cell))


def _table_cell(value: object) -> str:
    return f"{value:.3f}" if isinstance(value, float) else printable(value)
