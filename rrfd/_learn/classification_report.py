"""Measuring a classifier's answers against the true labels."""

import unicodedata
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._utils.types import Codes, Floats
from .confusion import ClassFigures, count_confusion

_BINS = 10


@dataclass(frozen=True, eq=False)
class ClassificationReport(ClassFigures):
    """How a classifier did. A figure is NaN where the test set cannot give it.

    Parameters
    ----------
    classes : ndarray
        The model's labels, and then any others among the answers and the true labels.
    confusion : ndarray of int, of shape (classes, classes)
        The count for each true class (a row) and each answer (a column).
    rows : ndarray of int, of shape (answers,)
        The image that each answer is about. Over several splits, an image has several.
    truth, predicted : ndarray of int, of shape (answers,)
        The positions in ``classes`` of its true label and of the answer.
    probabilities : ndarray of shape (answers,)
        That of each answer; NaN if the model gave none.
    """

    rows: Codes
    truth: Codes
    predicted: Codes
    probabilities: Floats


def report_answers(
    classes: NDArray[Any], rows: Codes, truth: Codes, predicted: Codes, probabilities: Floats | None
) -> ClassificationReport:
    """The report of answers that are positions in ``classes``."""
    confusion = count_confusion(truth, predicted, len(classes))
    probabilities = np.full(len(rows), np.nan) if probabilities is None else probabilities
    return ClassificationReport(classes, confusion, rows, truth, predicted, probabilities)


def report_labels(
    known: NDArray[Any], labels: NDArray[Any], answers: NDArray[Any], probabilities: Floats
) -> ClassificationReport:
    """The report of a model of the ``known`` classes. Any other answer is a rejection."""
    classes, predicted = match_labels(known, answers)
    answerable = len(classes)
    classes, truth = match_labels(classes, labels)
    check_some_known(classes, truth, answerable)
    probabilities = np.where(predicted < len(known), probabilities, np.nan)
    return report_answers(classes, np.arange(len(truth)), truth, predicted, probabilities)


def check_some_known(classes: NDArray[Any], truth: Codes, known: int) -> None:
    """Refuse a test set that has none of the first ``known`` classes."""
    if truth.min() >= known:
        ours, theirs = (
            ", ".join(map(repr, some[:5].tolist())) + ", ..." * (len(some) > 5)
            for some in (classes[:known], classes[known:])
        )
        raise ValueError(
            f"None of the test labels ({theirs}) is a class of the model ({ours}); label the test "
            "set as the training set was."
        )


def match_labels(classes: NDArray[Any], labels: NDArray[Any]) -> tuple[NDArray[Any], Codes]:
    """The classes followed by any other labels, and each label's position among them all.

    Folders' names are text, so "3" and "03" are the class 3. Between two texts, only the way that
    a file system composes accents is ignored.
    """
    every = classes.tolist()
    exact = {label: code for code, label in enumerate(every)}
    spelt = {_spelling(label): code for code, label in enumerate(every)}
    given = labels.tolist()
    for label in sorted(set(given) - set(exact), key=lambda x: (isinstance(x, str), x)):
        code = spelt.get(_spelling(label), exact.get(_number(label)))
        exact[label] = len(every) if code is None else code
        every += [label] * (code is None)
    if len(every) > len(classes):
        classes = np.array(every, None if len(set(map(type, every))) == 1 else object)
    return classes, np.array([exact[label] for label in given], np.intp)


def _spelling(label: object) -> str:
    text = label.decode(errors="surrogateescape") if isinstance(label, bytes) else str(label)
    return unicodedata.normalize("NFC", text)


def _number(label: Any) -> float | None:
    try:
        return float(label)
    except (TypeError, ValueError):
        return None


class Reliability(NamedTuple):
    """For each tenth of probability that has answers: its start, their count and two means."""

    starts: Floats
    answers: Codes
    claimed: Floats
    right: Floats

    @property
    def error(self) -> float:
        """The mean gap between the probability claimed and the share that is right."""
        return float(np.average(np.abs(self.claimed - self.right), weights=self.answers))


def calibration(report: ClassificationReport) -> Reliability | None:
    """None if no answer has a probability."""
    given = ~np.isnan(report.probabilities)
    if not given.any():
        return None
    claimed, right = report.probabilities[given], (report.truth == report.predicted)[given]
    tenths = np.minimum((claimed * _BINS).astype(np.intp), _BINS - 1)
    used, bins, answers = np.unique(tenths, return_inverse=True, return_counts=True)
    means = (np.bincount(bins, values) / answers for values in (claimed, right))
    return Reliability(used / _BINS, answers, *means)
