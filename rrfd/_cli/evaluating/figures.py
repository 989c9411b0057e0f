"""The part of an evaluation's result that every kind of model has."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._learn.confusion import ClassFigures
from ..._utils.text import Row
from ..._utils.types import Codes
from ..results import table


def class_figures(figures: ClassFigures, images: Codes, **columns: NDArray[Any]) -> Row:
    """``images`` and any further ``columns`` have a value for each class."""
    rates = {"recall": figures.recall, "precision": figures.precision}
    return {
        "balanced_accuracy": figures.balanced_accuracy,
        "per_class": table(label=figures.classes, images=images, **columns, **rates),
        "confusion": figures.confusion.tolist(),
    }


def unknown_classes(figures: ClassFigures, known: int) -> Row:
    """The test labels that a model of the first ``known`` classes never answers with."""
    strange = known + np.flatnonzero(figures.confusion[:, known:].sum(axis=0) == 0)
    return {"unknown_classes": figures.classes[strange].tolist()} if strange.size else {}
