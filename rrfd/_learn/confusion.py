"""How often each class is taken for each other, and the figures that follow from that."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._utils.types import Codes, Floats


@dataclass(frozen=True, eq=False)
class ClassFigures:
    """A confusion matrix and its figures. A figure is NaN where the test set cannot give it.

    Parameters
    ----------
    classes : ndarray
        The model's labels, and then any others that occur.
    confusion : ndarray of int, of shape (classes, classes)
        The count for each true class (a row) and each answer (a column).
    """

    classes: NDArray[Any]
    confusion: Codes

    @property
    def accuracy(self) -> float:
        """The share of the answers that are right."""
        return float(self.confusion.trace() / self.confusion.sum())

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that the test set holds."""
        return float(np.nanmean(self.recall))

    @property
    def recall(self) -> Floats:
        """For each class, the share of it that was recognised."""
        return self._right_over(self.confusion.sum(axis=1))

    @property
    def precision(self) -> Floats:
        """For each class, the share of the answers naming it that are right."""
        return self._right_over(self.confusion.sum(axis=0))

    def _right_over(self, totals: Codes) -> Floats:
        return np.asarray(self.confusion.diagonal() / np.where(totals > 0, totals, np.nan))


def count_confusion(truth: NDArray[Any], predicted: NDArray[Any], classes: int) -> Codes:
    """The confusion matrix of these class numbers."""
    cells = truth.astype(np.intp) * classes + predicted
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def commonest_confusions(confusion: Codes) -> Codes:
    """A row of (true class, answer) for each kind of mistake that was made, the commonest first."""
    pairs = np.argwhere(confusion)
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    return np.asarray(pairs[np.argsort(-confusion[tuple(pairs.T)], kind="stable")])
