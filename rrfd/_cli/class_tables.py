"""An evaluation's classes and confusions, for a terminal."""

import math
import operator

import numpy as np

from .._learn.confusion import commonest_confusions
from .._utils.text import Row, clipped, printable
from .._utils.types import Codes

_WIDTH = 100
_LABEL_WIDTH = 40
_CONFUSIONS = 15


def print_class_tables(result: Row) -> None:
    rows, counts = result["per_class"], np.array(result["confusion"])
    labels = [clipped(row["label"], _LABEL_WIDTH) for row in rows]
    if unknown := result.get("unknown_classes"):
        print(printable(f"Not in the model, so always wrong: {', '.join(map(str, unknown))}"))
    cells = ([_cell(value) for value in list(row.values())[1:]] for row in rows)
    lines = _aligned([list(rows[0]), *([x, *row] for x, row in zip(labels, cells, strict=True))])
    print("", *lines, "", *(_matrix(labels, counts) or _confusions(labels, counts)), sep="\n")


def _cell(value: float) -> str:
    if isinstance(value, int):
        return str(value)
    return "-" if math.isnan(value) else f"{100 * value:.2f} %"


def _matrix(labels: list[str], counts: Codes) -> list[str]:
    """Labels head its columns or, failing that, numbers do. Empty if it is too wide."""
    if 3 * len(labels) > _WIDTH:
        return []
    numbers = [f"#{k + 1}" for k in range(len(labels))]
    numbered = [f"{number:>3} {label}" for number, label in zip(numbers, labels, strict=True)]
    cells = [[str(count or ".") for count in row] for row in counts.tolist()]
    for heads, names in ((labels, labels), (numbers, numbered)):
        body = ([name, *row] for name, row in zip(names, cells, strict=True))
        lines = _aligned([["true \\ predicted", *heads], *body])
        if len(lines[0]) <= _WIDTH:
            return lines
    return []


def _confusions(labels: list[str], counts: Codes) -> list[str]:
    pairs = commonest_confusions(counts)
    if not len(pairs):
        return ["No class was taken for another."]
    shown = [[labels[a], labels[b], str(counts[a, b])] for a, b in pairs[:_CONFUSIONS]]
    heading = f"The commonest confusions ({len(shown)} of {len(pairs)}; --json has the matrix):"
    return [heading, *_aligned([["true", "predicted", "count"], *shown], texts=2)]


def _aligned(rows: list[list[str]], texts: int = 1) -> list[str]:
    """The first ``texts`` columns go to the left, and the numbers after them to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.ljust] * texts + [str.rjust] * (len(widths) - texts)
    return ["  ".join(map(operator.call, pads, row, widths)) for row in rows]
