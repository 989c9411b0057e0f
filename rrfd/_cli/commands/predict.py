"""``rrfd predict``."""

from argparse import ArgumentParser
from functools import partial

import rrfd

from ..._storage.archive import kind_of
from ..._storage.registry import load_plain
from ..._utils.text import Row
from ..job import Job, list_files
from ..options import add_scheduler_option, given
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
    arguments = job.arguments
    # The plain model answers, as importing scikit-learn would take most of the time.
    model, parameters = load_plain(arguments.model)
    kind = kind_of(arguments.model)
    if kind == "detector":
        raise ValueError(f"{arguments.model} holds a defect detector; use rrfd inspect.")
    if kind not in ("classifier", "paper classifier"):
        raise ValueError(f"{arguments.model} is a saved {kind}; this needs a classifier.")
    if kind == "classifier":
        rejecting = {name: parameters.get(name) for name in ("reject", "unknown_label")}
        rejecting |= given(arguments, "reject")
        check = partial(model.predict, **rejecting, n_jobs=job.n_jobs, novelty=True)
        work, method = partial(check, progress=job.progress), "predict_with_novelty"
    elif arguments.reject is not None:
        raise ValueError("--reject needs a model of the default method.")
    else:
        work = check = partial(model.predict, n_jobs=job.n_jobs)
        method = "predict"
    if job.client:
        estimator = rrfd.load(arguments.model).set_params(**given(arguments, "reject"))
        options = {"client": job.client, "method": method, "progress": job.progress}
        work = partial(rrfd.distributed.predict, estimator, **options)

    paths = list_files(arguments.images)
    answers, rows = job.on_usable(work, paths, check=check)
    files = [paths[row] for row in rows]
    if kind == "classifier":
        return table(file=files, label=answers[0], probability=answers[1], novelty=answers[2])
    return table(file=files, label=answers)
