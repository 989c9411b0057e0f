"""``rrfd segment``."""

from argparse import ArgumentParser
from typing import Any

import numpy as np
from numpy.typing import NDArray

import rrfd

from ..._io.figure_files import check_figure_path, write_figure
from ..._io.map_files import check_map_path, write_map
from ..._io.marks import MARKED
from ..._utils.text import Row
from ..job import Job
from ..options import (
    VECTOR_OPTIONS,
    add_force_option,
    add_vector_options,
    default_of,
    given,
    refuse_vector_options,
)
from ..results import table
from ..streams import tell


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("image")
    add("-n", "--textures", type=int, metavar="N", help="find this many, with no training")
    add("--model", help="or use the classes of this file from rrfd train")
    add("-o", "--output", metavar="MAP", help="write each pixel's number to a .png, .tif or .npy")
    add("--plot", metavar="FIGURE", help="draw the map over the image, into this file")
    add_force_option(parser)
    window, stride = (default_of(rrfd.segment, name) for name in ("window", "stride"))
    add("--window", type=int, help=f"default: {window}, or that of predict_map with a model")
    add("--stride", type=int, help=f"default: {stride}")
    add_vector_options(parser, recipe=False)


def run(job: Job) -> list[Row]:
    arguments = job.arguments
    if (arguments.textures is None) == (arguments.model is None):
        raise ValueError("Give either -n, the number of textures to find, or --model.")
    if arguments.output:
        check_map_path(arguments.output)
    if arguments.plot:
        check_figure_path(arguments.plot)
    job.check_outputs(
        (arguments.output, MARKED),
        (arguments.plot, MARKED),
        inputs=[arguments.image, arguments.model],
    )

    numbers, classes = _map(job)
    if arguments.output:
        write_map(numbers, arguments.output, len(classes), force=arguments.force)
    if arguments.plot:
        figure = rrfd.plot.texture_map(arguments.image, numbers, classes)
        write_figure(figure, arguments.plot, arguments.force)
    if not (arguments.output or arguments.plot) and job.progress:
        tell("rrfd: to keep the map, give -o or --plot.")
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
