"""Fitting a segmenter to images and their label images, of which only a tile is held at a time."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._io.channels import SameChannels, common_channels, usual_depth
from .._io.raster import Raster
from .._scenes.exposure import Exposures
from .._scenes.pixel_features import Network, PixelFeatures
from .._scenes.strokes import Strokes
from .._utils.blas import single_threaded_blas
from .._utils.progress import Progress, counted
from .._utils.types import Codes
from .pixel_choice import SPIRAL, choose, hold_out
from .pixel_network import Effort, PixelTable
from .segmenter import PixelClassifier
from .splits import group_counts

_FINAL = Effort(500, 256)

# A file is decoded again when it is opened again, so that a training set need not fit in memory.
Pair = tuple[Callable[[], Raster], Callable[[], Raster]]


def fit_pixel_classifier(
    pairs: Sequence[Pair],
    unlabelled: int | None,
    illumination: str,
    oriented: bool,
    alpha: bool,
    n_jobs: int | None,
    progress: Progress,
) -> PixelClassifier:
    """Fit to pairs of functions that open an image and its label image."""
    strokes, same, channels, depths = Strokes(unlabelled), SameChannels(), [], []
    for number, (open_image, open_labels) in enumerate(pairs):
        raster = open_image()
        same.check(raster.channels, raster.name)
        strokes.add(number, raster, open_labels())
        channels.append(raster.channels)
        depths.append(raster.depth)
        downscale = raster.downscale  # which all share
    sample = strokes.sample
    classes, codes = np.unique(sample["label"], return_inverse=True)
    _check_classes(classes, unlabelled)
    areas = np.array([strokes.areas[label] for label in classes.tolist()], np.float64)

    held_out = hold_out(codes, sample["image"], sample["piece"], areas)
    judged = held_out.judged
    images = np.r_[sample["image"], sample["image"][judged].repeat(SPIRAL.shape[1])]
    ys, xs = (
        np.r_[at, (at[judged, None] + offsets).ravel()]
        for at, offsets in zip((sample[a] // downscale for a in "yx"), SPIRAL, strict=True)
    )

    features = PixelFeatures(common_channels(channels), oriented)
    exposures = Exposures(illumination, usual_depth(depths))
    found = np.empty((len(images), features.count), np.float32)
    order = _richest_first(sample["image"], codes)
    with single_threaded_blas():
        for number in counted(order, progress, len(order), "image"):
            raster, rows = pairs[number][0](), np.flatnonzero(images == number)
            exposures, exposure = exposures.including(raster)
            places = ys[rows].clip(0, raster.height - 1), xs[rows].clip(0, raster.width - 1)
            found[rows] = features.at(raster, exposure, *places, n_jobs)
        table = PixelTable(found, features.channels, codes, areas, areas.sum() / strokes.extent)

        @cache
        def final(level: int) -> Network:
            return table.fit(np.arange(len(codes)), replace(features, level=level).count, _FINAL)

        level, smoothing, score = choose(table, features, held_out, final, n_jobs)
        network, features = table.for_raw_features(final(level)), replace(features, level=level)
    dtype = np.result_type(*map(np.min_scalar_type, classes[[0, -1]]))
    return PixelClassifier(
        classes.astype(dtype if dtype.kind != "f" else np.int64),
        *(features, exposures, network, smoothing, score, downscale, alpha),
    )


def _richest_first(images: Codes, codes: Codes) -> list[int]:
    """The labelled images, by falling number of classes. The first sets the usual exposure."""
    numbers, which = np.unique(images, return_inverse=True)
    return list(numbers[np.argsort(-group_counts(which, codes), kind="stable")].tolist())


def _check_classes(classes: NDArray[Any], unlabelled: int | None) -> None:
    if len(classes) > 1:
        return
    found = f"only the class {classes[0]}" if len(classes) else "no class inside the images' masks"
    fix = "Label a second class"
    if unlabelled is not None:
        fix += (
            f" or, if {unlabelled} is a class too, as in a mask of 0 and 255, give "
            "unlabelled=None (on the command line, --unlabelled none)"
        )
    raise ValueError(f"The labels hold {found}, and a segmenter needs two. {fix}.")
