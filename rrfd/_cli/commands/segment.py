"""``rrfd segment``."""

import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import rrfd

from ..._io.map_files import check_map_path, write_map
from ..._utils.atomic import atomic_write, check_writable
from ..._utils.text import Row
from ..job import Job
from ..options import VECTOR_OPTIONS, add_vector_options, default_of, given, refuse_vector_options
from ..results import table


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("image")
    add("-n", "--textures", type=int, metavar="N", help="find this many, with no training")
    add("--model", help="or use the classes of this file from rrfd train")
    add("-o", "--output", metavar="MAP", help="write each pixel's number to a .png, .tif or .npy")
    add("--plot", metavar="FIGURE", help="draw the map over the image, into this file")
    window, stride = (default_of(rrfd.segment, name) for name in ("window", "stride"))
    add("--window", type=int, help=f"default: {window}, or that of predict_map with a model")
    add("--stride", type=int, help=f"default: {stride}")
    add_vector_options(parser)


def run(job: Job) -> list[Row]:
    arguments = job.arguments
    if (arguments.textures is None) == (arguments.model is None):
        raise ValueError("Give either -n, the number of textures to find, or --model.")
    targets = [check_writable(path) for path in (arguments.output, arguments.plot) if path]
    if len({Path(arguments.image).resolve(), *targets}) <= len(targets):
        raise ValueError("The image, -o and --plot would overwrite each other; rename one.")
    if arguments.output:
        check_map_path(arguments.output)

    numbers, classes = _map(job)
    if arguments.output:
        write_map(numbers, arguments.output, len(classes))
    if arguments.plot:
        figure = rrfd.plot.texture_map(arguments.image, numbers, classes)
        with atomic_write(arguments.plot) as file:
            figure.savefig(file, format=Path(arguments.plot).suffix[1:] or None, dpi=120)
    if not targets and job.progress:
        print("rrfd: to keep the map, give -o or --plot.", file=sys.stderr)
    pixels = np.array([np.ma.sum(numbers == number) for number in range(len(classes))])
    return table(number=np.arange(len(classes)), label=classes, share=pixels / pixels.sum())


def _map(job: Job) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each pixel's class number, and the classes."""
    arguments, sizes = job.arguments, given(job.arguments, "window", "stride")
    if arguments.model is None:
        options = given(arguments, *VECTOR_OPTIONS) | sizes
        numbers = rrfd.segment(arguments.image, arguments.textures, **options, n_jobs=job.n_jobs)
        return numbers, np.arange(arguments.textures)
    refuse_vector_options(arguments, "a model")
    model = job.load(arguments.model, "predict_map", "a classifier of the default method")
    return model.predict_map(arguments.image, **sizes, output="indices"), model.classes_
