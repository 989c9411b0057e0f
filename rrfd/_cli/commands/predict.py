"""``rrfd predict``."""

import copy
from argparse import ArgumentParser
from typing import Any

import rrfd

from ..._io.sources import Source
from ..._utils.text import Row
from ..job import Job, list_files
from ..options import add_scheduler_option
from ..results import table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", help="a file from rrfd train")
    parser.add_argument(
        "images", nargs="+", help="files or folders, or one CSV of files and labels"
    )
    parser.add_argument(
        "--reject",
        type=float,
        metavar="SHARE",
        help="answer unknown for strange images, and for about this share of familiar ones",
    )
    add_scheduler_option(parser)


def run(job: Job) -> list[Row]:
    model, reject = job.load(job.arguments.model, "predict", "a classifier"), job.arguments.reject
    if isinstance(model, rrfd.DefectDetector):
        raise ValueError(f"{job.arguments.model} holds a defect detector; use rrfd inspect.")
    is_default = isinstance(model, rrfd.RRFDClassifier)
    if reject is not None and not is_default:
        raise ValueError("--reject needs a model of the default method.")
    if reject is not None:
        model.set_params(reject=reject)
    method = "predict_with_novelty" if is_default else "predict"

    def predict(images: list[Source]) -> Any:
        if job.client:
            return rrfd.distributed.predict(
                model, images, job.client, method=method, progress=job.progress
            )
        showing = copy.copy(model).set_params(progress=job.progress) if is_default else model
        return getattr(showing, method)(images)

    paths = list_files(job.arguments.images)
    answers, rows = job.on_usable(predict, paths, check=model.predict)
    files = [paths[row] for row in rows]
    if is_default:
        return table(file=files, label=answers[0], probability=answers[1], novelty=answers[2])
    return table(file=files, label=answers)
