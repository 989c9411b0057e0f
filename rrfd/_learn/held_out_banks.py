"""Banks of the good windows that leave out some images, so that those can be scored fairly."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from .._io.raster import Raster
from .._scenes.defects import highest_heat
from .._scenes.inspection import Frame, Windows, emphasis
from .._utils.errors import ImageError
from .._utils.threads import run
from .._utils.types import Codes, Mask
from .bank import Bank, GoodWindows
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
        self._grids: list[tuple[GoodWindows, Codes, Mask]] = []  # with images, and folds' windows
        self._fullest: tuple[float, ...] = ()
        bank = None
        for grid, some in enumerate(zip(*samples, strict=True)):
            vectors, weights, places = map(np.concatenate, zip(*some, strict=True))
            images = np.repeat(np.arange(len(some)), [len(one.vectors) for one in some])
            self._fullest += (float(weights.max(initial=0)),)
            whole = weights >= _LEAST_WEIGHT * self._fullest[-1]
            vectors, places, images = vectors[whole], places[whole], images[whole]
            _check_some(whole)
            if self._lone:
                if grid == 0:
                    ends = places.min(), places.max() + 1e-9
                    self._middle = sum(ends) / 2
                places = (places - ends[0]) / (ends[1] - ends[0])
                unseen = np.array([places < 1 - _FAR_END, places > _FAR_END])
            else:
                unseen = self._fold_of[images] == np.arange(_FOLDS)[:, None]
            windows = GoodWindows(vectors, grid, bank, emphasis(blank.channels), n_jobs)
            bank = windows.bank(images >= 0, bank)
            self._grids.append((windows, images, unseen))

    def inspector(self, left_out: Codes, fold: int | None = None) -> Inspector:
        """One that has seen neither these images nor this fold."""
        banks: list[Bank] = []
        for windows, images, unseen in self._grids:
            kept = _check_some(images >= 0 if fold is None else ~unseen[fold])
            if (sound := kept & ~np.isin(images, left_out)).any():
                kept = sound
            banks.append(windows.bank(kept, banks[-1] if banks else None))
        whiteners = tuple(bank.whiteners for bank in banks)
        return replace(self._blank, whiteners=whiteners, fullest=self._fullest)

    def judge(self, left_out: Codes, numbers: Codes) -> Callable[[int, Raster, Frame], list[float]]:
        """What scores any of these images, or each half of a lone one, without its own fold."""
        folds = range(2) if self._lone else np.unique(self._fold_of[numbers]).tolist()
        made = run(partial(self.inspector, left_out), folds, self._n_jobs)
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


def _check_some(kept: Mask) -> Mask:
    if not kept.any():
        raise ImageError(
            "The good images show too little to learn from. Give more of them, or one with at "
            "least 64 × 64 pixels inside its mask, after any downscaling."
        )
    return kept
