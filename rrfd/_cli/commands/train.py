"""``rrfd train``."""

import os
from argparse import ArgumentParser
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

import rrfd

from ..._estimators.base import set_everywhere
from ..._features.describing import as_descriptors
from ..._io.skipping import check_readable
from ..._io.table_text import is_table
from ..._storage.archive import saved
from ..._utils.text import Row
from ..._utils.types import Mask
from ...datasets import list_images, load_defects, pair_files
from ..detectors import add_false_alarms_option
from ..job import Job
from ..labelled import (
    add_labelled_arguments,
    chosen_method,
    copies_summary,
    list_folder,
    refuse_class_options,
)
from ..options import add_force_option, add_mask_options, given

_MODEL = saved("a saved model", "classifier", "paper classifier", "segmenter", "detector")


def _number_or_none(text: str) -> int | None:
    return None if text.lower() == "none" else int(text)


_number_or_none.__name__ = "whole number or 'none'"  # argparse names the type in its message


def add_arguments(parser: ArgumentParser) -> None:
    add_labelled_arguments(
        parser, "one subfolder a class; or, with --labels or --good, an image or a folder"
    )
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="the file to write")
    add_force_option(parser)
    add = parser.add_argument_group("a class for each pixel").add_argument
    add(
        "--labels",
        metavar="PATH",
        help="a label image, or a folder of them named as the images are",
    )
    add(
        "--unlabelled",
        type=_number_or_none,
        default=0,
        metavar="N",
        help="the number that is no class, or none (default: 0)",
    )
    defects = parser.add_argument_group("a defect detector")
    defects.add_argument(
        "--good",
        action="store_true",
        default=None,
        help="the images show good parts; of a table, use the rows labelled good",
    )
    add_false_alarms_option(defects)
    add_mask_options(parser)


def run(job: Job) -> Row:
    arguments = job.arguments
    if arguments.unlabelled != 0 and arguments.labels is None:
        raise ValueError("--unlabelled belongs to --labels.")
    if arguments.false_alarms is not None and not arguments.good:
        raise ValueError("--false-alarms belongs to --good.")
    if arguments.good:
        return _train_detector(job)
    return _train_classifier(job) if arguments.labels is None else _train_segmenter(job)


def _train_detector(job: Job) -> Row:
    arguments = job.arguments
    refuse_class_options(arguments, "--good", "labels", "oriented")
    listed, faulty = _list_parts(arguments.folder)
    inputs = [arguments.folder, *listed, arguments.mask]
    job.check_outputs((arguments.output, _MODEL), inputs=inputs)
    paths = list(compress(listed, ~faulty))
    options = given(arguments, "false_alarms", "illumination", "downscale")
    model = rrfd.DefectDetector(**options, n_jobs=job.n_jobs, progress=job.progress)
    _, rows = job.on_usable(model.fit, paths, check=check_readable)
    _save(job, model)
    suspects = [paths[row] for row in rows[model.suspects_]]
    return {
        "model": arguments.output,
        "images": len(rows),
        "threshold": round(model.threshold_, 3),
        "false_alarms": model.false_alarms,
        **({"near_copies": model.near_copies_} if model.near_copies_ else {}),
        **({"left_out_as_faulty": ", ".join(suspects)} if suspects else {}),
    }


def _list_parts(folder: str) -> tuple[list[str], Mask]:
    """The images, and which are faulty. Only a table can say that any is."""
    if is_table(folder):
        return load_defects(folder)[:2]
    if any(os.path.isdir(os.path.join(folder, name)) for name in ("test", "ground_truth")):
        raise ValueError(
            f"{folder} holds a test set too. Give only the folder of good images, such as "
            f"{os.path.join(folder, 'train', 'good')}."
        )
    paths = list_images(folder)
    return paths, np.zeros(len(paths), bool)


def _train_segmenter(job: Job) -> Row:
    arguments = job.arguments
    refuse_class_options(arguments, "--labels")
    if table := next(filter(is_table, (arguments.folder, arguments.labels)), None):
        raise ValueError(
            f"--labels pairs images with label images, and {table} is a table. To learn its "
            f"labels, run rrfd train {table} without --labels."
        )
    paths, labels = pair_files(arguments.folder, arguments.labels)
    job.check_outputs((arguments.output, _MODEL), inputs=[*paths, *labels, arguments.mask])
    options = given(arguments, "illumination", "oriented", "downscale")
    model = rrfd.Segmenter(
        **options, unlabelled=arguments.unlabelled, n_jobs=job.n_jobs, progress=job.progress
    )
    model.fit(paths, labels, masks=[job.mask] * len(paths), nodata=arguments.nodata)
    _save(job, model)
    result = {
        "model": arguments.output,
        "images": len(paths),
        "classes": len(model.classes_),
        "scales": " ".join(map(str, model.scales_)) or "none: the bands alone",
        "smoothing": model.smoothing_,
    }
    score = model.held_out_score_
    return result if np.isnan(score) else result | {"held_out_iou": score}


def _save(job: Job, model: Any) -> None:
    portable = set_everywhere(model, n_jobs=None, progress=False)
    rrfd.save(portable, job.arguments.output, force=job.arguments.force)


def _train_classifier(job: Job) -> Row:
    if given(job.arguments, "mask", "nodata"):
        raise ValueError("--mask and --nodata belong to --labels and --good.")
    output, method = job.arguments.output, chosen_method(job.arguments)
    paths, labels, groups = list_folder(job.arguments)
    job.check_outputs((output, _MODEL), inputs=[job.arguments.folder, *paths])
    model = method.estimator(job.n_jobs)
    columns = [labels] if groups is None or method.paper else [labels, groups]
    if method.paper or job.client:
        described, rows = job.describe_usable(paths, method.settings)
        model.fit(described, *(column[rows] for column in columns))
    else:  # it streams, so that a large folder's descriptors are never all held
        model.set_params(progress=job.progress)
        check = partial(as_descriptors, settings=method.settings, n_jobs=1)
        _, rows = job.on_usable(model.fit, paths, *columns, check=check)
    _save(job, model)
    result = {"model": output, "images": len(rows), "classes": len(model.classes_)}
    if method.paper:
        return result
    if not np.isnan(model.held_out_accuracy_):
        result["held_out_accuracy"] = model.held_out_accuracy_
    return result | copies_summary(model.near_copies_, model.single_specimen_classes_)
