"""``rrfd search``."""

import os
from argparse import ArgumentParser
from functools import partial
from typing import Any

import numpy as np

import rrfd

from ..._io.table_text import is_table
from ..._storage.archive import saved
from ..._utils.checks import check_count
from ..._utils.text import Row
from ..job import Job, list_files
from ..options import (
    VECTOR_OPTIONS,
    add_force_option,
    add_scheduler_option,
    add_vector_options,
    default_of,
    given,
    refuse_vector_options,
)
from ..results import table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "collection", help="a folder of images, a CSV of files and labels, or a saved index"
    )
    parser.add_argument("queries", nargs="*", help="files or folders")
    parser.add_argument(
        "-k",
        "--neighbors",
        type=int,
        default=default_of(rrfd.TextureIndex.kneighbors, "n_neighbors"),
        metavar="K",
        help="for each query (default: %(default)s)",
    )
    parser.add_argument("-o", "--output", metavar="INDEX", help="save the index here")
    add_force_option(parser)
    add_vector_options(parser)
    add_scheduler_option(parser)


def run(job: Job) -> list[Row] | Row:
    arguments = job.arguments
    if not arguments.queries and not arguments.output:
        raise ValueError("Give query images, or -o to save the index.")
    check_count("--neighbors", arguments.neighbors)
    paths, searched = list_files(arguments.queries), arguments.collection
    collection = list_files([searched])
    output = arguments.output, saved("a saved index", "index")
    job.check_outputs(output, inputs=[searched, *collection, *paths])
    index = _index(job, collection)
    if arguments.output:
        rrfd.save(index, arguments.output, force=arguments.force)
    if not paths:
        return {"index": arguments.output, "images": len(index)}

    count, settings = min(arguments.neighbors, len(index)), index._model.vectoriser.settings
    (distances, found), rows = job.on_usable(
        lambda images: index.kneighbors(job.describe(images, settings), count),
        paths,
        check=partial(index.kneighbors, n_neighbors=1),
    )
    return table(
        query=[paths[row] for row in rows.repeat(count)],
        rank=np.tile(np.arange(1, count + 1), len(rows)),
        neighbor=[index.names_[i] or str(i) for i in found.flat],
        distance=distances.ravel(),
    )


def _index(job: Job, paths: list[str]) -> Any:
    """The saved index, or else one of the folder's or table's images, which are ``paths``."""
    arguments = job.arguments
    if not (os.path.isdir(arguments.collection) or is_table(arguments.collection)):
        refuse_vector_options(arguments, "a saved index")
        return job.load(arguments.collection, "kneighbors", "an index")
    index = rrfd.TextureIndex(**given(arguments, *VECTOR_OPTIONS), n_jobs=job.n_jobs)
    described, rows = job.describe_usable(paths, index._unfitted_vectoriser().settings)
    return index.fit(described, names=[paths[row] for row in rows])
