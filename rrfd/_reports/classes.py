"""What a page says of the classes: the matrix, a row for each, and the commonest confusions."""

from typing import Any

import numpy as np

from .._learn.confusion import ClassFigures, commonest_confusions
from . import limits


def class_sections(figures: ClassFigures) -> dict[str, Any]:
    """Of too many classes, the matrix keeps the most confused and the table the least recalled."""
    counts, recall = figures.confusion, figures.recall
    pairs, totals = commonest_confusions(counts), counts.sum(axis=1)
    by_confusion = list(dict.fromkeys([*pairs[: limits.TABLE_ROWS].ravel(), *range(len(counts))]))
    by_recall = np.argsort(recall, kind="stable")
    return {
        "figures": figures,
        "labels": figures.classes.tolist(),
        "totals": totals,
        "recall": recall,
        "precision": figures.precision,
        "in_matrix": sorted(by_confusion[: limits.MATRIX_CLASSES]),
        "in_table": sorted(by_recall[: limits.TABLE_ROWS]),
        "confusions": pairs[: limits.CONFUSIONS].tolist(),
        "weakest": by_recall[0],
    }
