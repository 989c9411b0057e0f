"""``rrfd describe``."""

from argparse import ArgumentParser
from dataclasses import replace

import numpy as np

import rrfd

from ..._features.embedding import Embedding
from ..._features.settings import Settings
from ..._learn.vectoriser import Vectoriser
from ..._storage.archive import saved
from ..._utils.text import Row
from ..job import Job, list_files
from ..options import (
    add_force_option,
    add_radon_options,
    add_scheduler_option,
    add_vector_options,
    given,
    given_settings,
    refuse_radon_options,
)
from ..results import table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "images", nargs="+", help="files or folders, or one CSV of files and labels"
    )
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="save descriptors here, and list their rows"
    )
    add_force_option(parser)
    add_vector_options(parser)
    add_radon_options(parser)
    add_scheduler_option(parser)


def run(job: Job) -> list[Row]:
    arguments = job.arguments
    settings = Settings(local=True, **given_settings(arguments))
    paths = list_files(arguments.images)
    job.check_outputs((arguments.output, saved("saved descriptors", "descriptors")), inputs=paths)
    if arguments.output:
        described, rows = job.describe_usable(paths, settings, to_fit=False)
        rrfd.save(described, arguments.output, force=arguments.force)
        return table(row=np.arange(len(rows)), file=[paths[row] for row in rows])

    refuse_radon_options(arguments, "describe without -o")
    embedding = Embedding(1, **given(arguments, "illumination", "oriented"))
    needed = replace(settings, recipe=settings.recipe.for_vectors)
    described, rows = job.describe_usable(paths, needed)
    fitted, vectors = Vectoriser(embedding, settings.downscale).fit_transform(described, job.n_jobs)
    columns = dict(zip(fitted.names, vectors.T, strict=True))
    return table(file=[paths[row] for row in rows], **columns)
