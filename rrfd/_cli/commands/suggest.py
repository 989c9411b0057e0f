"""``rrfd suggest``."""

from argparse import ArgumentParser
from functools import partial

from ..._storage.archive import kind_of
from ..._storage.registry import load_plain
from ..._utils.text import Row
from ..job import Job, list_files
from ..results import table


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "With --csv, fill in the label column and add the rows to your table of labels."
    parser.add_argument("model", help="a classifier from rrfd train")
    parser.add_argument("images", nargs="+", help="unlabelled files or folders")
    parser.add_argument(
        "-n", "--count", type=int, default=20, metavar="N", help="how many (default: %(default)s)"
    )


def run(job: Job) -> list[Row]:
    arguments = job.arguments
    plain = load_plain(arguments.model)[0]  # which spares importing scikit-learn
    if (kind := kind_of(arguments.model)) != "classifier":
        raise ValueError(
            f"{arguments.model} is a saved {kind}; this needs a classifier of the default method."
        )
    paths = list_files(arguments.images)
    work = partial(plain.suggest, count=arguments.count, n_jobs=job.n_jobs, progress=job.progress)
    picks, rows = job.on_usable(work, paths, check=plain.predict)
    files = [paths[row] for row in rows[picks]]
    likeliest, probability, novelty = plain.predict(files, n_jobs=job.n_jobs, novelty=True)
    blank = {"label": [""] * len(files)} if arguments.style == "csv" else {}
    return table(file=files, **blank, likeliest=likeliest, probability=probability, novelty=novelty)
