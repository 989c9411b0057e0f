"""``rrfd segment``."""

import os
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import chain, groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import rrfd

from ..._io.figure_files import check_figure_path, write_figure
from ..._io.legends import Legend
from ..._io.map_files import MapPage, Piece, check_map_path, write_pages
from ..._io.marks import MARKED
from ..._io.previews import PLOTTED_SIDE, ThinnedMap
from ..._io.raster import Raster
from ..._io.sources import Source, source
from ..._io.tiff_scenes import tiff_slices
from ..._learn.segmentation import find_textures
from ..._reports.maps import write_map_report
from ..._scenes.drawing import Drawing, given_sizes, pieces
from ..._utils.progress import counted
from ..._utils.text import Row
from ..job import Job
from ..options import (
    add_force_option,
    add_mask_options,
    add_vector_options,
    default_of,
    given,
    refuse_vector_options,
)
from ..reporting import REPORT, add_report_option, model_settings, page_of
from ..results import table
from ..streams import tell


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("image")
    add("-n", "--textures", type=int, metavar="N", help="find this many, with no training")
    add("--model", help="or use the classes of this file from rrfd train")
    add("-o", "--output", metavar="MAP", help="write each pixel's number to a .png, .tif or .npy")
    add("--plot", metavar="FIGURE", help="draw the map over the image, into this file")
    add_report_option(parser)
    add_force_option(parser)
    add_mask_options(parser)
    add("--stack", action="store_true", help="map each page of a TIFF as a slice")
    window, stride = (default_of(rrfd.segment, name) for name in ("window", "stride"))
    add("--window", type=int, help=f"default: {window}, or that of predict_map with a model")
    add("--stride", type=int, help=f"default: {stride}")
    add_vector_options(parser, recipe=False)


class _Maps(NamedTuple):
    """A drawing of class indices for each slice, and each class's number in a file and label."""

    slices: int
    drawings: Iterator[Drawing]
    numbers: NDArray[Any]
    labels: NDArray[Any]
    settings: Row


def run(job: Job) -> list[Row]:
    arguments = job.arguments
    if (arguments.textures is None) == (arguments.model is None):
        raise ValueError("Give either -n, the number of textures to find, or --model.")
    if os.path.isdir(arguments.image):
        raise ValueError(f"{arguments.image} is a folder; run rrfd segment on each of its images.")
    if arguments.output:
        check_map_path(arguments.output, arguments.stack)
    if arguments.plot and arguments.stack:
        raise ValueError("--plot draws one picture; with --stack, give -o.")
    if arguments.plot:
        check_figure_path(arguments.plot)
    job.check_outputs(
        (arguments.output, MARKED),
        (arguments.plot, MARKED),
        (arguments.report, REPORT),
        inputs=[arguments.image, arguments.model, arguments.mask],
    )

    maps = _map(job)
    first = next(maps.drawings)
    raster = first.grid.raster
    tally = _Tally(raster, len(maps.labels))
    legend = Legend.of_classes(maps.numbers, maps.labels)
    numbers = maps.numbers.astype(legend.dtype)
    every = (
        ((page, drawing.grid.raster.scene.geo_tags), piece)
        for page, drawing in enumerate(chain([first], maps.drawings))
        for piece in pieces(drawing, job.n_jobs)
    )
    drawn = counted(every, job.progress, maps.slices * first.grid.tile_count())
    if arguments.output:
        pages = (
            MapPage((p._replace(values=numbers[tally.add(page, p)]) for _, p in some), geo_tags)
            for (page, geo_tags), some in groupby(drawn, itemgetter(0))
        )
        sides = raster.shape[:2]
        shape = (maps.slices, *sides) if arguments.stack else sides
        write_pages(pages, arguments.output, shape, legend, arguments.force)
    else:
        for (page, _), piece in drawn:
            tally.add(page, piece)
    if arguments.plot:
        image = source(*raster.thinned(tally.thinned.step))
        codes = np.ma.masked_less(tally.thinned.codes, 0)
        figure = rrfd.plot.texture_map(image, codes, maps.labels)
        write_figure(figure, arguments.plot, arguments.force)
    if arguments.report is not None:
        report = page_of(job, arguments.image, maps.settings)
        classes = maps.numbers, maps.labels, tally.pixels
        write_map_report(report, raster, tally.thinned, *classes, maps.slices)
    if not (arguments.output or arguments.plot or arguments.report) and job.progress:
        tell("rrfd: to keep the map, give -o, --plot or --report.")
    shares = tally.pixels / max(1, tally.pixels.sum())
    return table(number=maps.numbers, label=maps.labels, share=shares)


def _map(job: Job) -> _Maps:
    arguments = job.arguments
    if arguments.model is None:
        return _found_maps(job)
    refuse_vector_options(arguments, "a model")
    model = job.load(arguments.model, "predict_map", "a model that maps images")
    sizes = given_sizes(model, window=arguments.window, stride=arguments.stride)
    count, images = _images(job)
    drawings = (
        model._drawing(partial(model._raster, image), "indices", **sizes) for image in images()
    )
    labels = model.classes_
    numbers = labels if getattr(model, "_keeps_class_numbers", False) else np.arange(len(labels))
    settings = {} if arguments.report is None else model_settings(job, model) | sizes
    return _Maps(count, drawings, numbers, labels, settings)


def _found_maps(job: Job) -> _Maps:
    names = ("window", "stride", "illumination", "oriented", "downscale")
    options = {name: default_of(rrfd.segment, name) for name in names}
    options |= given(job.arguments, *names)
    settings = options | given(job.arguments, "textures", "mask", "nodata")
    downscale, (count, images) = options.pop("downscale"), _images(job)

    def stack() -> Iterator[Raster]:
        return (Raster.open(image, downscale=downscale) for image in images())

    # Slices are opened anew for each pass, so that they are not all held at once.
    rasters = stack if job.arguments.stack else cache(lambda: list(stack()))
    textures = job.arguments.textures
    drawings = find_textures(rasters, textures, **options, n_jobs=job.n_jobs, progress=job.progress)
    return _Maps(count, drawings, np.arange(textures), np.arange(textures), settings)


def _images(job: Job) -> tuple[int, Callable[[], Iterator[Source]]]:
    """The number of slices, and a function that gives each with its mask."""
    path, mask, nodata = job.arguments.image, job.mask, job.arguments.nodata
    if not job.arguments.stack:
        return 1, lambda: iter([source(path, mask, nodata)])
    name = source(path).name
    count, scenes = tiff_slices(path, name)
    return count, lambda: (source(scene, mask, nodata, name) for scene in scenes())


class _Tally:
    """What is kept of a map as it goes by: each class's pixels, and the first slice, thinned."""

    def __init__(self, raster: Raster, classes: int) -> None:
        self.pixels = np.zeros(classes, np.int64)
        self.thinned = ThinnedMap(raster.shape, PLOTTED_SIDE)

    def add(self, page: int, piece: Piece) -> NDArray[Any]:
        """Take note of a piece of a slice, and return its class indices."""
        values, inside = piece.values, piece.inside
        kept = values.ravel() if inside is None else values[inside]
        self.pixels += np.bincount(kept, minlength=len(self.pixels))
        if page == 0:
            self.thinned.add(*piece)
        return values
