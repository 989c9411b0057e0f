"""From the rows of a table of labels to files, labels and groups, or to all that is wrong."""

import os
import unicodedata
from pathlib import PurePath

from .._utils.limits import MAX_LABEL_LENGTH
from .._utils.text import unguarded
from .table_text import Entry, read_entries
from .typed_paths import FileFinder, folded

_ROWS_SHOWN = 10  # for each kind of fault
_FAILED_FORMULAS = frozenset({"#N/A", "#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!"})


class _Faults:
    """The rows that have each kind of fault, so that one message can report them all."""

    def __init__(self) -> None:
        self._rows: dict[tuple[str, str], list[tuple[int, str]]] = {}

    def add(self, row: int, cause: str, fix: str, detail: str = "") -> None:
        self._rows.setdefault((cause, fix), []).append((row, detail))

    def raise_any(self, path: str) -> None:
        sentences = []
        for (cause, fix), rows in self._rows.items():
            shown = [f"row {row} ({text[:300]})" if text else f"row {row}" for row, text in rows]
            more = f" and {len(rows) - _ROWS_SHOWN:,} more" if len(rows) > _ROWS_SHOWN else ""
            sentences.append(f"{cause} in {', '.join(shown[:_ROWS_SHOWN])}{more}; {fix}.")
        if sentences:
            raise ValueError(f"{path}: {' '.join(sentences)}")


def read_table(path: str) -> tuple[list[str], list[str], list[str] | None]:
    """Each file that the table lists, once, with its label and any group."""
    entries, faults = read_entries(path), _Faults()
    if not entries:
        raise ValueError(f"{path} has no rows below its header; add one for each image.")
    rows = [entry.row for entry in entries]
    files = _files(entries, os.path.dirname(path), faults)
    paths = [file for _, file in files]
    labels = _names("label", [entry.label for entry in entries], rows, paths, faults)
    groups = [entry.group for entry in entries]
    if grouped := any(groups):
        groups = _names("group", groups, rows, paths, faults)

    firsts: dict[object, int] = {}
    for i, (identity, _) in enumerate(files):
        first = firsts.setdefault(identity or i, i)
        if (labels[i], groups[i]) != (labels[first], groups[first]):
            role = "label" if labels[i] != labels[first] else "group"
            detail = f"{entries[i].file}, as in row {rows[first]}"
            faults.add(rows[i], f"A file recurs with another {role}", "keep one row", detail)
    faults.raise_any(path)
    kept = firsts.values()
    paths, labels, groups = ([cells[i] for i in kept] for cells in (paths, labels, groups))
    return paths, labels, groups if grouped else None


def _files(entries: list[Entry], folder: str, faults: _Faults) -> list[tuple[object, str]]:
    """What identifies each row's file, and its path; None and "" if it has none."""
    finder = FileFinder(folder)
    files: list[tuple[object, str]] = []
    relative = (
        f"give each file's path from the table's folder, {os.path.abspath(folder)}, with its "
        "extension"
    )
    for row, typed, _, _, overflows in entries:
        found = finder.find(typed) or finder.find(unguarded(typed))
        if overflows:
            fix = "name every column, and put quotes around a cell that holds the separator"
            faults.add(row, "There are more cells than columns", fix)
        if not typed:
            faults.add(row, "The file is missing", "fill it in, or delete the row")
        elif not found:
            faults.add(row, "The file is not found", relative, typed)
        elif len(found) > 1:
            detail = " or ".join(found.values())
            faults.add(row, "The file is ambiguous", "type its name exactly", detail)
        files.append(found.popitem() if found else (None, ""))
    return files


def _names(
    role: str, cells: list[str], rows: list[int], paths: list[str], faults: _Faults
) -> list[str]:
    """The labels or groups that the cells hold. Those that look the same are the same."""
    fill = "fill it in, or delete the row"
    if role == "group":  # a blank may be a merged cell, whose images a split must not part
        fill = "name the specimen in every row, be it one that no other image shows"
    names: dict[str, str] = {}  # of each distinct cell
    composed: dict[str, str] = {}
    alike: dict[str, int] = {}  # the first cell with each skeleton
    for i, cell in enumerate(cells):
        if not cell or cell in _FAILED_FORMULAS:
            faults.add(rows[i], f"The {role} is missing", fill, cell)
        elif len(cell) > MAX_LABEL_LENGTH:
            cause = f"The {role} is past the limit of {MAX_LABEL_LENGTH} characters"
            faults.add(rows[i], cause, "shorten it")
        elif cell not in names:
            name = unguarded(cell)
            name = names[cell] = composed.setdefault(unicodedata.normalize("NFC", name), name)
            first = alike.setdefault(_skeleton(name), i)
            other = names[cells[first]]
            # Classes such as a and A are meant where their folders are named so too.
            if name != other and not (_is_in(paths[i], name) and _is_in(paths[first], other)):
                faults.add(
                    rows[i],
                    f"The {role} differs from another only in letter case, spacing or a full stop",
                    "spell them alike, or make them differ by more",
                    f"{name!r}, but {other!r} in row {rows[first]}",
                )
    return [names.get(cell, "") for cell in cells]


def _skeleton(name: str) -> str:
    """What a name shares with its slips of typing, full-width letters among them."""
    return "".join(folded(unicodedata.normalize("NFKC", name)).split()).removesuffix(".")


def _is_in(path: str, folder_name: str) -> bool:
    return folder_name in PurePath(path).parts[:-1]
