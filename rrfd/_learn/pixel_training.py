"""Fitting a segmenter to images and their label images, of which each thread holds only a tile."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._io.channels import SameChannels, common_channels, usual_depth
from .._io.raster import Raster
from .._scenes.brightness import sample_patches, sound_patches
from .._scenes.exposure import Exposures
from .._scenes.pixel_features import Network, PixelFeatures
from .._scenes.strokes import Strokes
from .._utils.blas import single_threaded_blas
from .._utils.progress import Progress, counted
from .._utils.threads import run, thread_count
from .._utils.types import Codes, Floats
from .pixel_choice import SPIRAL, choose, hold_out
from .pixel_network import Effort, PixelTable
from .segmenter import PixelClassifier
from .splits import group_counts

_FINAL = Effort(500, 256)

# A file is decoded again when it is opened again, so that a training set need not fit in memory.
Pair = tuple[Callable[[], Raster], Callable[[], Raster]]


class _Seen(NamedTuple):
    channels: int
    depth: int
    downscale: int
    patches: Floats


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
    strokes, same, seen = Strokes(), SameChannels(), list[_Seen]()

    def look(number: int) -> tuple[Strokes, str, _Seen]:
        raster, labels = (opener() for opener in pairs[number])
        same.check(raster.channels, raster.name)
        own = Strokes.of(number, raster, labels, unlabelled)
        patches = sound_patches(sample_patches(raster)) if own.areas else np.empty((0, 2))
        return own, labels.name, _Seen(raster.channels, raster.depth, raster.downscale, patches)

    for own, name, facts in run(look, range(len(pairs)), n_jobs):
        strokes.absorb(own, name)
        seen.append(facts)
    downscale = seen[0].downscale  # which all share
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

    features = PixelFeatures(common_channels(one.channels for one in seen), oriented)
    exposures, scalings = Exposures(illumination, usual_depth([one.depth for one in seen])), {}
    for number in _richest_first(sample["image"], codes):
        exposures, scalings[number] = exposures.including(seen[number].patches, seen[number].depth)
    found = np.empty((len(images), features.count), np.float32)

    def measure(number: int) -> None:
        raster, rows = pairs[number][0](), np.flatnonzero(images == number)
        places = ys[rows].clip(0, raster.height - 1), xs[rows].clip(0, raster.width - 1)
        found[rows] = features.at(raster, scalings[number], *places, n_jobs)

    # A few images would leave threads idle, so those share out each image's rows instead.
    across_images = n_jobs if len(scalings) >= 2 * thread_count(n_jobs) else 1
    with single_threaded_blas():
        deque(counted(run(measure, scalings, across_images), progress, len(scalings), "image"), 0)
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
