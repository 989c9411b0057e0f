"""Printing a command's result: rows, or one summary."""

import sys
from typing import Any

from .._utils.text import Row, printable, write_json, write_rows

_SHARES = ("accuracy", "iou", "auroc", "precision", "recall", "alarms")


def table(**columns: Any) -> list[Row]:
    """Rows from columns, each a list or an array."""
    values = (c if isinstance(c, list) else c.tolist() for c in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]


def print_result(result: list[Row] | Row, style: str) -> None:
    if isinstance(result, list):
        write_rows(result, style, sys.stdout)
    elif style == "json":
        write_json(result, sys.stdout)
    else:
        flat = {name: value for name, value in result.items() if not isinstance(value, list)}
        if style == "csv":
            write_rows([flat], "csv", sys.stdout)
        else:
            print(*map(printable, _summary(flat)), sep="\n")
            if "confusion" in result:
                from .class_tables import print_class_tables  # --help needs no NumPy

                print_class_tables(result)


def _summary(result: Row) -> list[str]:
    shown = {
        name: f"{100 * value:.2f} %" if name.endswith(_SHARES) else value
        for name, value in result.items()
    }
    if "deviation" in shown:
        shown["accuracy"] = f"{100 * result['accuracy']:.2f} ± {100 * shown.pop('deviation'):.2f} %"
    width = max(map(len, shown))
    return [f"{name.replace('_', ' '):{width}}  {value}" for name, value in shown.items()]
