"""Banks of the good windows that leave out some images, so that those can be scored fairly."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._io.raster import Raster
from .._scenes.defects import highest_heat
from .._scenes.inspection import Frame, Windows, emphasis
from .._utils.errors import ImageError
from .._utils.threads import run_all
from .._utils.types import Codes, Floats, Mask, Vectors
from .bank import GoodWindows, pooled_covariance, product_sums
from .detector import Inspector

_FOLDS = 10
_LEAST_WEIGHT = 0.3  # of a window that is learnt from, as a share of the fullest one's
_FAR_END = 0.3  # the share of a lone image that judges its other half; a gap keeps them apart


class HeldOutBanks:
    """The sampled windows of the good images, each in a fold.

    The folds of a lone image are its halves.
    """

    def __init__(
        self, blank: Inspector, samples: list[list[Windows]], groups: Codes, n_jobs: int | None
    ) -> None:
        self._blank, self._n_jobs, self._fold_of = blank, n_jobs, groups % _FOLDS
        self._lone = len(groups) == 1
        grids = run_all(_whole_windows, zip(*samples, strict=True), n_jobs)
        self._fullest = tuple(grid.fullest for grid in grids)
        self._images = [grid.images for grid in grids]
        finer: list[Floats | None] = [None]
        for grid in grids[:-1]:
            finer.append(pooled_covariance(grid.sums, finer[-1]))
        if self._lone:
            ends = grids[0].places.min(), grids[0].places.max() + 1e-9
            self._middle = sum(ends) / 2
            places = [(grid.places - ends[0]) / (ends[1] - ends[0]) for grid in grids]
            self._unseen = [np.array([at < 1 - _FAR_END, at > _FAR_END]) for at in places]
        else:
            self._unseen = [self._fold_of[at] == np.arange(_FOLDS)[:, None] for at in self._images]

        def divide(grid: int) -> GoodWindows:
            return GoodWindows(grids[grid].vectors, grid, finer[grid], emphasis(blank.channels))

        # The coarsest grid has the most Gaussians, so it goes first.
        self._windows = run_all(divide, reversed(range(len(grids))), n_jobs)[::-1]

    def inspector(self, left_out: Codes, fold: int | None = None) -> Inspector:
        """One that has seen neither these images nor this fold."""
        banks, pooled = [], None
        for windows, images, unseen in zip(self._windows, self._images, self._unseen, strict=True):
            kept = _check_some(images >= 0 if fold is None else ~unseen[fold])
            if (sound := kept & ~np.isin(images, left_out)).any():
                kept = sound
            whiteners, pooled = windows.bank(kept, pooled)
            banks.append(whiteners)
        return replace(self._blank, whiteners=tuple(banks), fullest=self._fullest)

    def judge(self, left_out: Codes, numbers: Codes) -> Callable[[int, Raster, Frame], list[float]]:
        """What scores any of these images, or each half of a lone one, without its own fold."""
        folds = range(2) if self._lone else np.unique(self._fold_of[numbers]).tolist()
        made = run_all(partial(self.inspector, left_out), folds, self._n_jobs)
        without = dict(zip(folds, made, strict=True))

        def whole(number: int, raster: Raster, frame: Frame) -> list[float]:
            drawing = without[self._fold_of[number]].drawing(raster, frame)
            return [highest_heat(drawing, self._n_jobs)]

        def halves(_: int, raster: Raster, frame: Frame) -> list[float]:
            scores, axis = [], int(raster.width > raster.height)
            for fold in folds:
                drawing = without[fold].drawing(raster, frame)
                sites = list(drawing.grid.sites)
                cuts = 0, round(sites[axis].stop * self._middle), sites[axis].stop
                sites[axis] = slice(*cuts[fold : fold + 2])
                scores.append(highest_heat(drawing, self._n_jobs, tuple(sites)))
            return scores

        return halves if self._lone else whole


class _Whole(NamedTuple):
    """A grid's windows that are whole enough to learn from, and the fullest one's weight."""

    vectors: Vectors
    places: Floats
    images: Codes
    sums: Floats
    fullest: float


def _whole_windows(by_image: tuple[Windows, ...]) -> _Whole:
    vectors, weights, places = map(np.concatenate, zip(*by_image, strict=True))
    images = np.repeat(np.arange(len(by_image)), [len(one.vectors) for one in by_image])
    fullest = float(weights.max(initial=0))
    whole = _check_some(weights >= _LEAST_WEIGHT * fullest)
    vectors = vectors[whole]
    return _Whole(vectors, places[whole], images[whole], product_sums(vectors), fullest)


def _check_some(kept: Mask) -> Mask:
    if not kept.any():
        raise ImageError(
            "The good images show too little to learn from. Give more of them, or one with at "
            "least 64 × 64 pixels inside its mask, after any downscaling."
        )
    return kept
