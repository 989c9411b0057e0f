"""The report of a classifier: how it did, and what its mistakes look like."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._learn.classification_report import ClassificationReport, calibration
from .._scenes.strokes import rank_in_class
from .._utils.text import Row
from .._utils.types import Codes, Vectors
from . import limits
from .cases import EXAMPLES, Album
from .classes import class_sections
from .page import Page

_SURE = 0.9


class Collection(NamedTuple):
    """Images, with each one's position among the report's classes, and its vector."""

    album: Album
    codes: Codes
    vectors: Vectors


class Comparison(NamedTuple):
    """What mistakes are shown beside.

    ``candidates`` gives the rows of ``examples`` that may stand beside the answer of this number.
    ``kind`` says what they are: "split", "neighbour", "training" or "test".
    """

    kind: str
    tested: Collection
    examples: Collection
    candidates: Callable[[int], Codes]


def write_classifier_report(
    page: Page, report: ClassificationReport, comparison: Comparison, result: Row
) -> None:
    """``result`` is what the command prints."""
    wrong = report.truth != report.predicted
    sure = report.probabilities >= _SURE
    page.write(
        "classifier",
        **class_sections(report),
        result=result,
        kind=comparison.kind,
        wrong_answers=wrong.sum(),
        wrong_images=len(np.unique(report.rows[wrong])),
        cases=[_case(report, comparison, answer) for answer in _chosen_mistakes(report)],
        calibration=calibration(report),
        sure={"level": _SURE, "answers": sure.sum(), "right": np.sum(sure & ~wrong)},
    )


def _chosen_mistakes(report: ClassificationReport) -> Codes:
    """One wrong answer each for a few images, the commonest kind of confusion first.

    Each kind has a share of the places by its size. Its most often and most surely wrong get them.
    """
    wrong = np.flatnonzero(report.truth != report.predicted)
    sizes = report.confusion[report.truth[wrong], report.predicted[wrong]]
    kinds = report.truth[wrong] * len(report.classes) + report.predicted[wrong]
    mistakes = np.column_stack([report.rows[wrong], kinds])
    _, same, repeats = np.unique(mistakes, axis=0, return_inverse=True, return_counts=True)
    order = np.lexsort((-report.probabilities[wrong], -repeats[same.ravel()]))
    order = order[np.sort(np.unique(report.rows[wrong[order]], return_index=True)[1])]
    order = order[np.argsort(kinds[order], kind="stable")]
    turns = (rank_in_class(kinds[order]) + 0.5) / sizes[order]
    chosen = order[np.argsort(turns, kind="stable")[: limits.CASES]]
    return np.asarray(wrong[chosen[np.lexsort((kinds[chosen], -sizes[chosen]))]])


def _case(report: ClassificationReport, comparison: Comparison, answer: int) -> dict[str, Any]:
    _, tested, examples, candidates = comparison
    row, truth, predicted = report.rows[answer], report.truth[answer], report.predicted[answer]
    allowed, answers = candidates(answer), report.predicted[report.rows == row]

    def nearest(code: int) -> list[Any]:
        rows = allowed[examples.codes[allowed] == code]
        distances = np.linalg.norm(examples.vectors[rows] - tested.vectors[row], axis=1)
        return [examples.album[near] for near in rows[np.argsort(distances)[:EXAMPLES]]]

    return {
        "image": tested.album[row],
        "truth": truth,
        "predicted": predicted,
        "probability": report.probabilities[answer],
        "tested": len(answers),
        "wrong": np.sum(answers != truth),
        "like_answer": nearest(predicted),
        "like_truth": nearest(truth),
    }
