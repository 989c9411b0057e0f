"""Fitting a detector to good images, of which only a tile on each thread is held at a time."""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress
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
from .._scenes.grids import in_channels
from .._scenes.inspection import Frame, Windows, draw_windows, frame_of
from .._scenes.wild import read_within_limits
from .._utils.blas import single_threaded_blas
from .._utils.progress import with_progress
from .._utils.threads import run
from .._utils.types import Codes, Floats, Vectors
from .alarms import calibrate_alarms
from .detector import Detector, Focus, Inspector
from .held_out_banks import HeldOutBanks
from .near_copies import near_copy_groups

_WINDOWS = 16_000  # sampled from each grid
_MOST_IMAGES = 2000  # that are learnt from
_MOST_SCORED = 1000
_MOST_COPIES = 8  # if more than this, and most of the images, look alike, they lay in a fixture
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
    alpha, same = find_alpha(images)[1], SameChannels()

    def each(work: Callable[[int, Raster], Any], rows: Codes) -> list[Any]:
        """``work(position, raster)`` for each of these rows of the images."""

        def opened(position: int) -> tuple[int, Any]:
            raster = Raster.open(images[rows[position]].with_alpha(alpha), downscale=downscale)
            same.check(raster.channels, raster.name)
            return 1, work(position, raster)

        return list(with_progress(run(opened, range(len(rows)), n_jobs), progress, len(rows)))

    with single_threaded_blas():
        drawn = _at_most(_MOST_IMAGES, len(images))
        seen: list[_Seen] = each(lambda _, raster: _look(raster, illumination), drawn)
        focus = _focus(np.array([one.frame.detail for one in seen]))
        sharp = np.array([not focus.heat(one.frame.detail) for one in seen])
        rows, seen = drawn[sharp], list(compress(seen, sharp))
        held = _near_copies(seen, n_jobs) if groups is None else groups[rows]
        held, blank = np.unique(held, return_inverse=True)[1], _blank_inspector(seen, illumination)

        def sample(number: int, raster: Raster) -> list[Windows]:
            scaling, count = blank.scaling(seen[number].frame, raster.depth), _WINDOWS // len(rows)
            return draw_windows(raster, blank.channels, scaling, count, number, n_jobs)

        def held_out(numbers: Codes, left_out: Codes) -> Floats:
            score = good.judge(left_out, numbers)
            return np.array(
                each(
                    lambda k, raster: score(numbers[k], raster, seen[numbers[k]].frame),
                    rows[numbers],
                )
            )

        good = HeldOutBanks(blank, each(sample, rows), held, n_jobs)
        scored = _at_most(_MOST_SCORED, 1 if good.lone else len(rows))
        alarms, faulty = calibrate_alarms(held_out, scored)
        inspector = replace(
            good.inspector(faulty), focus=focus._replace(alarm=alarms.threshold(0.01))
        )
    copies = int(np.sum(np.bincount(held)[held] > 1)) if groups is None else 0
    suspects = np.union1d(drawn[~sharp], rows[faulty])
    return Detector(inspector, alarms, suspects, copies, downscale, alpha)


def _at_most(most: int, count: int) -> Codes:
    """The numbers below ``count`` or, if they are too many, a random few."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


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
