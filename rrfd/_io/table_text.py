"""From a table of labels, as people and spreadsheets save it, to the cells of its rows."""

import csv
import io
import os
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from .._utils.limits import MAX_TABLE_BYTES, MAX_TABLE_LINES
from .._utils.types import StrPath
from .folders import named_as_image

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
_SAVE_AS = 'save it as "CSV UTF-8"'
_SEPARATOR_LINE = re.compile(r'"?sep=([,;\t|])"?[,;\t ]*(?:\r\n?|\n)', re.IGNORECASE)
# The header is looked for within this many rows and characters.
_HEAD_ROWS, _HEAD_LENGTH = 100, 1 << 20
# A column's names, in lower case and with nothing but letters and digits. The second pattern counts
# only where no column matches the first.
_HEADINGS = {
    "file": (
        r"(file|path|image|img|photo|picture)(file|path|name|filename|filepath)?s?"
        r"|(full|rel|relative)path|fname",
        r"(file|image|img)?id|name",
    ),
    "label": (
        # A column of corrections must not lose to the column that it corrects.
        r"(true|actual|correct|corrected|new|manual)?(label|class|category)(name|label)?s?\d*"
        r"|classes|categories|(ground)?truth|corrected|corrections?",
        r"(label|class|category)id|target|type|kind|texture|material|species|diagnosis|verdict"
        r"|defect(type)?",
    ),
    "group": (
        r"(group|specimen|patient|subject|donor)(id|name|no|nr|number)?s?",
        r"(sample|slide|case)(id|name|no|nr|number)?s?",
    ),
}
_INVISIBLE = "\ufeff\u200b"  # which come with pasted text and joined files


class Entry(NamedTuple):
    """A row's cells, without the spaces around them."""

    row: int  # as a spreadsheet shows it
    file: str
    label: str
    group: str
    overflows: bool  # it goes on past the header


class _Layout(NamedTuple):
    separator: str
    header_row: int  # 0 if there is no header
    width: int
    columns: list[int | None]  # of the file, the label and the group


def is_table(path: StrPath) -> bool:
    """Whether a path, which need not exist, is named as a table is."""
    suffixes = (".csv", ".tsv", ".tab", ".txt", *_WORKBOOKS)
    return os.fspath(path).lower().endswith(suffixes) and not os.path.isdir(path)


def read_entries(path: str) -> list[Entry]:
    """The rows below the header, without the empty ones and repeats of the header."""
    text, separators = _text(path), ",;\t"
    if line := _SEPARATOR_LINE.match(text):  # Excel obeys this line, and gives it no row
        text, separators = text[line.end() :], line[1]
    separator, header_row, width, columns = _layout(path, text[:_HEAD_LENGTH], separators)
    # Only a strict reader minds a quote that swallows rows, but it also minds spaces after a quote.
    text = re.sub(rf'" +(?![^\r\n{separator}])', '"', text)
    entries, header, row = [], None, 0
    try:
        for row, cells in enumerate(_rows(text, separator, strict=True), 1):
            file, label, group = [
                "" if i is None or i >= len(cells) else _trimmed(cells[i]) for i in columns
            ]
            if row == header_row:
                header = file, label
            elif row > header_row and (file or label or group) and (file, label) != header:
                overflows = len(cells) > width and any(map(_trimmed, cells[width:]))
                entries.append(Entry(row, file, label, group, overflows))
    except csv.Error as error:
        raise ValueError(
            f"Row {row + 1} of {path} is not valid CSV ({error}). Look there for a quotation mark "
            "that is not closed, or that encloses only part of a cell."
        ) from None
    return entries


def _text(path: str) -> str:
    if not os.path.exists(path):
        raise FileNotFoundError(f"{path} does not exist; give a CSV of files and labels.")
    if path.lower().endswith(_WORKBOOKS):
        raise ValueError(f"{path} is a workbook; open it and {_SAVE_AS}.")
    if not os.path.isfile(path):
        raise ValueError(f"{path} is a folder, pipe or device; give a CSV of files and labels.")
    too_large = (
        f"{path} is past the limit for a table, of {MAX_TABLE_BYTES >> 20} MiB and "
        f"{MAX_TABLE_LINES:,} lines; remove other columns and empty rows, or list fewer files."
    )
    if os.path.getsize(path) > MAX_TABLE_BYTES:
        raise ValueError(too_large)
    with open(path, "rb") as file:
        data = file.read()
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_TABLE_LINES:
        raise ValueError(too_large)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = len(error.object[: error.end].splitlines())
        raise ValueError(
            f"{path} is not UTF-8 text: line {line} has the byte 0x{error.object[error.start]:02X}."
            f" Open it in a spreadsheet and {_SAVE_AS}."
        ) from None
    if "\0" in text:
        raise ValueError(f"{path} is not UTF-8 text: it has zero bytes, as UTF-16 has; {_SAVE_AS}.")
    return text


def _rows(text: str, separator: str, strict: bool = False) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _trimmed(cell: str) -> str:
    return cell.strip().strip(_INVISIBLE).strip()


def _layout(path: str, head: str, separators: str) -> _Layout:
    """Find the header. The separator is the one that makes it name a file and a label."""
    top = sorted((n, s, cells) for s in separators for n, cells in _first_rows(head, s))
    if not top:
        raise ValueError(f"{path} is empty; it needs the header file,label and a row an image.")
    for row, separator, cells in top:
        found = {role: _columns_for(role, cells) for role in _HEADINGS}
        if found["file"] and found["label"]:
            for role, columns in found.items():
                if len(columns) > 1:
                    names = " and ".join(repr(cells[i]) for i in columns[:5])
                    raise ValueError(
                        f"Row {row} of {path} is ambiguous: {names} could each be the {role} "
                        "column. Keep one, and rename the rest, say to 'notes'."
                    )
            return _Layout(separator, row, len(cells), [[*c, None][0] for c in found.values()])
        if sum(map(bool, cells)) > 1 and any(map(named_as_image, cells)):
            break  # a header further down would leave this file out
    for row, separator, cells in top:
        images = [named_as_image(cell) for cell in cells]
        if row == top[0][0] and sorted(images) == [False, True]:
            return _Layout(separator, 0, 2, [images.index(True), images.index(False), None])
    raise _no_header(path, top)


def _first_rows(head: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The number and cells of the first rows that are not empty."""
    rows = enumerate(([*map(_trimmed, cells)] for cells in _rows(head, separator)), 1)
    try:
        yield from islice((r for r in rows if "".join(r[1]).strip(",;\t")), _HEAD_ROWS)
    except csv.Error:  # the separator is another, or else reading the whole table will report it
        return


def _columns_for(role: str, cells: list[str]) -> list[int]:
    names = [re.sub(r"[\W_]", "", cell.casefold()) for cell in cells]
    sure, likely = ([i for i, n in enumerate(names) if re.fullmatch(p, n)] for p in _HEADINGS[role])
    return sure or likely


def _no_header(path: str, top: list[tuple[int, str, list[str]]]) -> ValueError:
    """Show the row that is most like a header, and say what it lacks."""

    def lacking(cells: list[str]) -> list[str]:
        return [role for role in ("file", "label") if not _columns_for(role, cells)]

    row, _, cells = min(top, key=lambda r: (len(lacking(r[2])), sum(map(bool, r[2])) < 2))
    shown = ", ".join(repr(cell[:40]) for cell in cells[:10])
    return ValueError(
        f"{path} has no header that names a {' and a '.join(lacking(cells) or ['file'])} column; "
        f"row {row} has {shown}. Above the files, head the columns file, label and, for "
        "specimens, group, with commas, semicolons or tabs between them."
    )
