"""Measuring a method on one labelled collection, by splits or by leaving one out."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._learn.classification_report import ClassificationReport
from ..._learn.likeness import looks_of, plain_embedding
from ..._learn.splits import Split, check_divisible
from ..._reports.classifier import Collection, Comparison, write_classifier_report
from ..._utils.text import Row
from ..._utils.types import Codes
from ...evaluation import Evaluation, leave_one_out, random_splits
from ..job import Job
from ..labelled import chosen_method, copies_summary, list_folder
from ..options import default_of, given, refuse_radon_options
from ..reporting import REPORT, album_of, page_of
from .figures import class_figures

TRAIN_PER_CLASS = default_of(Evaluation.splits, "train_per_class")

# A report, its part of the result, and the rows that each of its answers could draw on.
_Measured = tuple[ClassificationReport, Row, Callable[[int], Codes]]


def cross_validate(job: Job) -> Row:
    arguments, method = job.arguments, chosen_method(job.arguments)
    if arguments.leave_one_out and arguments.train_per_class is not None:
        raise ValueError("--leave-one-out has no training set; leave out --train-per-class.")
    if arguments.leave_one_out and not method.paper:
        refuse_radon_options(arguments, "--leave-one-out without --method paper")
    size = TRAIN_PER_CLASS if arguments.train_per_class is None else arguments.train_per_class
    paths, labels, groups = list_folder(arguments)
    _check_layout(arguments, labels, groups, size)
    job.check_outputs((arguments.report, REPORT), inputs=[arguments.folder, *paths])

    described, rows = job.describe_usable(paths, method.settings)
    groups = None if groups is None else groups[rows]
    evaluation = Evaluation(described, labels[rows], groups, method, job.n_jobs)
    result = {
        "folder": arguments.folder,
        "method": arguments.method,
        "images": len(rows),
        "classes": len(evaluation.classes),
        "groups": len(np.unique(evaluation.groups)),
        **copies_summary(evaluation.near_copies, evaluation.single_specimen_classes),
    }
    if arguments.leave_one_out:
        report, figures, candidates = _by_neighbours(evaluation)
    else:
        splits = evaluation.splits(size, arguments.splits, arguments.seed)
        report, figures, candidates = _by_splits(evaluation, splits)
        result["train_per_class"] = size
    result |= figures
    if arguments.report is not None:
        album = album_of(job, [paths[row] for row in rows], described.settings.alpha)
        embedding = plain_embedding(described, method.illumination, method.oriented)
        _, vectors, _ = looks_of(described, embedding, job.n_jobs)
        images = Collection(album, evaluation.codes, vectors)
        kind = "neighbour" if arguments.leave_one_out else "split"
        page = page_of(job, arguments.folder, _settings(arguments, evaluation, result))
        write_classifier_report(page, report, Comparison(kind, images, images, candidates), result)
    return result


def _by_splits(evaluation: Evaluation, splits: list[Split]) -> _Measured:
    report = evaluation.report(splits)
    split_of = np.arange(len(splits)).repeat([len(split.test) for split in splits])
    accuracies = np.bincount(split_of, report.truth == report.predicted) / np.bincount(split_of)
    figures = {
        "splits": len(splits),
        "accuracy": float(accuracies.mean()),
        "deviation": float(accuracies.std()),
        "accuracies": accuracies.tolist(),
        **class_figures(report, np.bincount(evaluation.codes), tests=report.confusion.sum(axis=1)),
    }
    return report, figures, lambda answer: splits[split_of[answer]].train


def _by_neighbours(evaluation: Evaluation) -> _Measured:
    (report, neighbours), groups = leave_one_out(evaluation), evaluation.groups

    def candidates(answer: int) -> Codes:
        own = (evaluation.codes == report.truth[answer]) & (groups != groups[report.rows[answer]])
        return np.append(np.flatnonzero(own), neighbours[answer])

    figures = {"protocol": "leave-one-out nearest neighbour", "accuracy": report.accuracy}
    return report, figures | class_figures(report, report.confusion.sum(axis=1)), candidates


def _settings(arguments: Namespace, evaluation: Evaluation, result: Row) -> Row:
    method = evaluation.method
    counts = ("method", "protocol", "train_per_class", "splits", "groups", "near_copies")
    return {
        **{name: result[name] for name in counts if name in result},
        **({} if arguments.leave_one_out else {"seed": arguments.seed}),
        **given(arguments, "group_pattern"),
        "ignore_folders": arguments.ignore_folders,
        "illumination": method.illumination,
        **({"sigma": method.sigma} if method.paper else {"oriented": method.oriented}),
        **{name: value for name, value in method.settings.arguments.items() if name != "local"},
        "recipe": method.settings.recipe.number,
    }


def _check_layout(
    arguments: Namespace, labels: NDArray[Any], groups: Codes | None, size: int
) -> None:
    """Refuse a folder that cannot be split, before any image is read."""
    try:
        if groups is not None:
            check_divisible(*np.unique(labels, return_inverse=True), groups)
        if not arguments.leave_one_out:
            list(random_splits(labels, size, arguments.splits, arguments.seed, groups))
    except ValueError as error:
        if groups is not None and not arguments.group_pattern:
            raise ValueError(
                f"{error} Groups come from a table's group column, or else from folders within a "
                "class, unless --ignore-folders."
            ) from None
        raise
