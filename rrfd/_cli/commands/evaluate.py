"""``rrfd evaluate``."""

from argparse import ArgumentParser, Namespace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._learn.splits import check_divisible
from ..._utils.text import Row
from ..._utils.types import Codes
from ...datasets import load_defects
from ...evaluation import Evaluation, evaluate_detector, random_splits
from ..detectors import add_false_alarms_option, load_detector
from ..job import Job
from ..labelled import (
    add_labelled_arguments,
    chosen_method,
    copies_summary,
    list_folder,
    refuse_class_options,
)
from ..options import VECTOR_OPTIONS, add_mask_options, default_of, given, refuse_radon_options

_TRAIN_PER_CLASS = default_of(Evaluation.splits, "train_per_class")


def add_arguments(parser: ArgumentParser) -> None:
    add_labelled_arguments(parser, "one subfolder a class; with --model, MVTec AD's layout")
    parser.add_argument("--model", help="measure this detector from rrfd train --good instead")
    add_false_alarms_option(parser)
    add_mask_options(parser)
    parser.add_argument(
        "--train-per-class",
        type=int,
        metavar="T",
        help=f"training images a class (default: {_TRAIN_PER_CLASS})",
    )
    parser.add_argument(
        "--splits",
        type=int,
        default=default_of(Evaluation.splits, "count"),
        metavar="N",
        help="random splits (default: %(default)s)",
    )
    parser.add_argument(
        "--seed",
        type=int,
        default=default_of(Evaluation.splits, "seed"),
        help="of the splits (default: %(default)s)",
    )
    parser.add_argument(
        "--leave-one-out",
        action="store_true",
        default=None,
        help="use each image's nearest neighbour instead",
    )


def run(job: Job) -> Row:
    if job.arguments.model is not None:
        return _measure_detector(job)
    if given(job.arguments, "false_alarms", "mask", "nodata"):
        raise ValueError("--false-alarms, --mask and --nodata belong to --model.")
    return _cross_validate(job)


def _measure_detector(job: Job) -> Row:
    arguments = job.arguments
    refuse_class_options(arguments, "--model", "train_per_class", "leave_one_out", *VECTOR_OPTIONS)
    detector = load_detector(job).set_params(progress=job.progress)
    paths, faulty, outlines = load_defects(arguments.folder)
    work = partial(evaluate_detector, detector)
    report, rows = job.on_usable(
        work, paths, faulty, np.array(outlines, object), check=detector._inspect
    )
    figures = {name: value for name, value in report._asdict().items() if name != "scores"}
    return {
        "folder": arguments.folder,
        "images": len(rows),
        "faulty": int(faulty[rows].sum()),
        "threshold": round(detector.threshold_, 3),
        **{name: value for name, value in figures.items() if not np.isnan(value)},
    }


def _cross_validate(job: Job) -> Row:
    arguments, method = job.arguments, chosen_method(job.arguments)
    if arguments.leave_one_out and arguments.train_per_class is not None:
        raise ValueError("--leave-one-out has no training set; leave out --train-per-class.")
    if arguments.leave_one_out and not method.paper:
        refuse_radon_options(arguments, "--leave-one-out without --method paper")
    size = _TRAIN_PER_CLASS if arguments.train_per_class is None else arguments.train_per_class
    paths, labels, groups = list_folder(arguments)
    _check_layout(arguments, labels, groups, size)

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
        return result | {
            "protocol": "leave-one-out nearest neighbour",
            "accuracy": evaluation.nearest_neighbour_accuracy(),
        }
    accuracies = evaluation.accuracies(evaluation.splits(size, arguments.splits, arguments.seed))
    return result | {
        "train_per_class": size,
        "splits": len(accuracies),
        "accuracy": float(accuracies.mean()),
        "deviation": float(accuracies.std()),
        "accuracies": accuracies.tolist(),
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
                f"{error} Folders within a class count as groups, unless --ignore-folders."
            ) from None
        raise
