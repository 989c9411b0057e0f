"""Fitting a detector to good images, of which only a tile on each thread is held at a time."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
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
from .._scenes.inspection import Frame, Windows, draw_windows, emphasis, frame_of
from .._scenes.wild import read_within_limits
from .._utils.blas import single_threaded_blas
from .._utils.errors import ImageError
from .._utils.progress import with_progress
from .._utils.threads import run
from .._utils.types import Codes, Floats, Mask, Vectors
from .alarms import Alarms, fence, highest_few
from .bank import Bank, GoodWindows
from .detector import Detector, Focus, Inspector
from .near_copies import near_copy_groups

_WINDOWS = 16_000  # sampled from each grid
_MOST_IMAGES = 2000  # that are learnt from
_MOST_SCORED = 1000
_FOLDS = 10
_MOST_COPIES = 8  # if more than this, and most of the images, look alike, they lay in a fixture
_FAR_END = (
    0.3  # of a lone image: the share that judges its other half, and shares no window with it
)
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
        details = np.array([one.frame.detail for one in seen])
        focus = _focus(details)
        faulty = np.array([focus.heat(detail) > 1 for detail in details])
        scored = np.sort(random.permutation(np.flatnonzero(~faulty))[:_MOST_SCORED])
        scored = scored[:1] if good.lone else scored

        def held_out(numbers: Codes, left_out: Codes) -> Floats:
            """These images' scores, by banks that have seen neither them nor those left out."""
            score = good.judge(left_out, numbers)
            return np.array(each(lambda k, raster: score(k, raster, seen[k].frame), numbers))

        scores = held_out(scored, np.flatnonzero(faulty))
        # Faulty images would vouch for one another, so the strangest are judged without them all.
        few = highest_few(scores.max(axis=1))
        if few.size:
            alone = held_out(scored[few], np.r_[scored[few], np.flatnonzero(faulty)]).max(axis=1)
            faulty[scored[few]] = alone > fence(scores.max(axis=1))
        if faulty[scored].any():
            scores[few] = held_out(scored[few], np.flatnonzero(faulty))
        inspector = good.inspector(np.flatnonzero(faulty))
    usual = np.sort(scores[~faulty[scored]], axis=None)
    alarms = Alarms(usual[np.isfinite(usual)], scores.shape[1])
    inspector = replace(inspector, focus=focus._replace(alarm=alarms.threshold(0.01)))
    copies = int(np.sum(np.bincount(groups)[groups] > 1)) if found else 0
    return Detector(inspector, alarms, rows[faulty], copies, downscale, alpha)


class _Good:
    """The sampled windows of the good images, each in a fold."""

    def __init__(
        self, blank: Inspector, samples: list[list[Windows]], groups: Codes, n_jobs: int | None
    ) -> None:
        self._blank, self._n_jobs, self._fold_of = blank, n_jobs, groups % _FOLDS
        self.lone = not groups.any()
        self._grids: list[tuple[GoodWindows, Codes, Mask]] = []  # with images, and folds' windows
        bank = None
        for grid, some in enumerate(zip(*samples, strict=True)):
            vectors, places = map(np.concatenate, zip(*some, strict=True))
            images = np.repeat(np.arange(len(some)), [len(one.vectors) for one in some])
            _check_some(images == 0 if self.lone else images >= 0)
            if self.lone:
                if grid == 0:
                    ends = places[images == 0].min(), places[images == 0].max() + 1e-9
                    self._middle = sum(ends) / 2
                places = (places - ends[0]) / (ends[1] - ends[0])
                unseen = np.array([places < 1 - _FAR_END, places > _FAR_END]) | (images > 0)
            else:
                unseen = self._fold_of[images] == np.arange(_FOLDS)[:, None]
            windows = GoodWindows(vectors, grid, bank, emphasis(blank.channels))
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
        return replace(self._blank, whiteners=tuple(bank.whiteners for bank in banks))

    def judge(self, left_out: Codes, numbers: Codes) -> Callable[[int, Raster, Frame], list[float]]:
        """What scores any of these images, or each half of a lone one, without its own fold."""
        folds = range(2) if self.lone else np.unique(self._fold_of[numbers]).tolist()
        made = run(partial(self.inspector, left_out), folds, self._n_jobs)
        without = dict(zip(folds, made, strict=True))

        def whole(number: int, raster: Raster, frame: Frame) -> list[float]:
            drawing = without[self._fold_of[number]].drawing(raster, frame)
            return [max(map(highest, pieces(drawing, self._n_jobs)))]

        def halves(_: int, raster: Raster, frame: Frame) -> list[float]:
            scores, axis = [], int(raster.width > raster.height)
            for fold in folds:
                drawing = without[fold].drawing(raster, frame)
                sites = list(drawing.grid.sites)
                cuts = 0, round(sites[axis].stop * self._middle), sites[axis].stop
                sites[axis] = slice(*cuts[fold : fold + 2])
                drawn = pieces(drawing, self._n_jobs, tuple(sites))
                scores.append(max(map(highest, drawn), default=-math.inf))
            return scores

        return halves if self.lone else whole


def _check_some(kept: Mask) -> Mask:
    if not kept.any():
        raise ImageError(
            "The good images show too little to learn from. Give more of them, or one with at "
            "least 32 × 32 pixels inside its mask, after any downscaling."
        )
    return kept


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
    groups = near_copy_groups(vectors, sketches, np.zeros(len(seen), np.intp), None, n_jobs)
    alike = np.bincount(groups)[groups] > max(_MOST_COPIES, len(seen) / 2)
    return np.where(alike, len(seen) + np.arange(len(seen)), groups)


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
        return Focus()
    usual = float(np.median(details))
    deviation = 1.48 * float(np.median(np.abs(details - usual)))
    return Focus(usual, max(_LEAST_SLACK, _SLACK_DEVIATIONS * deviation), 1)
