"""Fitting a detector to good images, of which only a tile on each thread is held at a time."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core import kernels
from .._features.embedding import Embedding
from .._features.local import vector_statistics
from .._features.recipes import latest_recipe
from .._io.batches import make_batch
from .._io.channels import SameChannels, common_channels, depth_gains, usual_depth
from .._io.layouts import find_alpha
from .._io.raster import Raster
from .._io.sources import Source
from .._scenes.defects import highest
from .._scenes.drawing import pieces
from .._scenes.grids import in_channels
from .._scenes.inspection import Frame, Windows, draw_windows, frame_of
from .._scenes.wild import read_within_limits
from .._utils.blas import single_threaded_blas
from .._utils.errors import ImageError
from .._utils.progress import with_progress
from .._utils.threads import run, spans
from .._utils.types import Box, Codes, Floats, Mask, Vectors
from .alarms import Alarms, suspect
from .bank import Bank, GoodWindows
from .detector import Detector, Focus, Inspector
from .near_copies import near_copy_groups

_WINDOWS = 16_000  # sampled from each grid
_MOST_IMAGES = 2000  # that are learnt from
_MOST_SCORED = 1000
_FOLDS = 10
_FEWEST_GROUPS = 4  # with fewer, the quarters of each image are held out instead
_COPY_SIDE = 1024  # of the middle of an image, by which its near copies are known

# A frame is out of focus if its log detail falls this far, and this many robust deviations.
_LEAST_SLACK, _SLACK_DEVIATIONS = 0.9, 4


class _Seen(NamedTuple):
    frame: Frame
    channels: int
    depth: int
    vector: Vectors
    sketch: NDArray[np.uint16]


def fit_detector(
    images: list[Source],
    groups: Codes | None,
    illumination: str,
    downscale: int,
    n_jobs: int | None,
    progress: bool,
) -> Detector:
    """Fit to images that are nearly all good. Without ``groups``, near copies are found."""
    alpha, same, random = find_alpha(images)[1], SameChannels(), np.random.default_rng(0)
    rows = np.sort(random.permutation(len(images))[:_MOST_IMAGES])

    def each(work: Callable[[int, Raster], Any], numbers: Iterable[int]) -> list[Any]:
        def opened(number: int) -> tuple[int, Any]:
            raster = Raster.open(images[rows[number]].with_alpha(alpha), downscale=downscale)
            same.check(raster.channels, raster.name)
            return 1, work(number, raster)

        listed = list(numbers)
        return list(with_progress(run(opened, listed, n_jobs), progress, len(listed)))

    with single_threaded_blas():
        seen: list[_Seen] = each(lambda _, raster: _look(raster, illumination), range(len(rows)))
        found = groups is None
        groups = _near_copies(seen, n_jobs) if groups is None else groups[rows]
        groups = np.unique(groups, return_inverse=True)[1]
        blank = _blank_inspector(seen, illumination)

        def sample(number: int, raster: Raster) -> list[Windows]:
            scaling, count = blank.scaling(seen[number].frame, raster.depth), _WINDOWS // len(rows)
            return draw_windows(raster, blank.channels, scaling, count, number, n_jobs)

        good = _Good(blank, each(sample, range(len(rows))), groups, n_jobs)
        scored = np.sort(random.permutation(len(rows))[:_MOST_SCORED])
        scores = np.array(each(lambda k, raster: good.held_out(k, raster, seen[k].frame), scored))
        details = np.array([one.frame.detail for one in seen])
        focus = _focus(details)
        faulty = np.array([focus.heat(detail) > 1 for detail in details])
        faulty[scored] |= suspect(scores.max(axis=1))
        inspector = good.inspector(lambda grid: ~faulty[good.images[grid]])
    usual = np.sort(scores[~faulty[scored]], axis=None)
    alarms = Alarms(usual[np.isfinite(usual)], scores.shape[1])
    inspector = replace(inspector, focus=focus._replace(alarm=alarms.threshold(0.01)))
    copies = int(np.sum(np.bincount(groups)[groups] > 1)) if found else 0
    return Detector(inspector, alarms, rows[faulty], copies, downscale, alpha)


class _Good:
    """The sampled windows of the good images, and a bank without each fold of them."""

    def __init__(
        self, blank: Inspector, samples: list[list[Windows]], groups: Codes, n_jobs: int | None
    ) -> None:
        self._blank, self._n_jobs = blank, n_jobs
        self._by_quarters = groups.max() + 1 < _FEWEST_GROUPS
        self._fold_of = groups % _FOLDS
        self.images: list[Codes] = []
        self._windows: list[GoodWindows] = []
        folds, bank = [], None
        for grid, some in enumerate(zip(*samples, strict=True)):
            vectors, middles = map(np.concatenate, zip(*some, strict=True))
            images = np.repeat(np.arange(len(some)), [len(one.vectors) for one in some])
            folds.append((middles >= 0.5) @ [2, 1] if self._by_quarters else self._fold_of[images])
            if len(np.unique(folds[-1])) < 2:
                raise ImageError(
                    "The good images show too little to learn from. Give more of them, or one "
                    "with at least 32 × 32 pixels inside its mask, after any downscaling."
                )
            self.images.append(images)
            self._windows.append(GoodWindows(vectors, grid, bank))
            bank = self._windows[-1].bank(images >= 0, bank)
        count = 4 if self._by_quarters else self._fold_of.max() + 1
        self._without = list(
            run(lambda fold: self.inspector(lambda grid: folds[grid] != fold), range(count), n_jobs)
        )

    def inspector(self, kept: Callable[[int], Mask]) -> Inspector:
        """An inspector of the windows that are kept on each grid."""
        banks: list[Bank] = []
        for grid, windows in enumerate(self._windows):
            banks.append(windows.bank(kept(grid), banks[-1] if banks else None))
        return replace(self._blank, whiteners=tuple(bank.whiteners for bank in banks))

    def held_out(self, number: int, raster: Raster, frame: Frame) -> list[float]:
        """The score of an image, or of each quarter, by a bank that has not seen it."""
        drawings = [
            inspector.drawing(raster, frame)
            for inspector in (
                self._without if self._by_quarters else [self._without[self._fold_of[number]]]
            )
        ]
        boxes: Iterable[Box | None] = [None]
        if self._by_quarters:
            boxes = product(
                *(spans(side.stop, -(-side.stop // 2)) for side in drawings[0].grid.sites)
            )
        scores = [
            max(map(highest, pieces(drawing, self._n_jobs, box)))
            for drawing, box in zip(drawings, boxes, strict=False)
        ]
        return scores + [-math.inf] * (len(drawings) - len(scores))


def _look(raster: Raster, illumination: str) -> _Seen:
    starts = [max(0, side - _COPY_SIDE) // 2 for side in (raster.height, raster.width)]
    stops = np.minimum(np.add(starts, _COPY_SIDE), [raster.height, raster.width]).tolist()
    middle = read_within_limits(raster, tuple(map(slice, starts, stops)))
    batch = make_batch([in_channels(middle, 1) if raster.channels == 3 else middle])
    embedding = Embedding(batch.channels, recipe=latest_recipe().without("pooled"))
    vector = embedding.of_statistics(vector_statistics(batch, False, 1), 0)[0][0]
    frame = frame_of(raster, illumination)
    return _Seen(frame, raster.channels, raster.depth, vector, kernels.sketches(batch)[0])


def _near_copies(seen: list[_Seen], n_jobs: int | None) -> Codes:
    vectors, sketches = (
        np.array([one.vector for one in seen]),
        np.array([one.sketch for one in seen]),
    )
    return near_copy_groups(vectors, sketches, np.zeros(len(seen), np.intp), None, n_jobs)


def _blank_inspector(seen: list[_Seen], illumination: str) -> Inspector:
    """One with the images' channels and brightness, and no bank yet."""
    depths = [one.depth for one in seen]
    depth = usual_depth(depths)
    unit = np.median([one.frame.scaling.unit for one in seen] * depth_gains(depths, depth))
    return Inspector(
        common_channels(one.channels for one in seen), illumination, float(unit), depth
    )


def _focus(details: Floats) -> Focus:
    """One whose heat is 1 at the edge of these frames' usual detail."""
    details = details[~np.isnan(details)]
    if not details.size:
        return Focus(-np.finfo(np.float32).max)
    usual = float(np.median(details))
    deviation = 1.48 * float(np.median(np.abs(details - usual)))
    return Focus(usual, max(_LEAST_SLACK, _SLACK_DEVIATIONS * deviation), 1)
