"""The Radon keys of images of one shape."""

from functools import cache, reduce
from itertools import combinations
from operator import iadd

import numpy as np
from numpy.typing import NDArray

from .._core import kernels
from .._io.sources import Picture
from .._utils.packing import triangle_size
from .._utils.threads import run, spans
from .._utils.types import Floats
from .plan import Plan, plans
from .projection import integrate
from .settings import RadonSettings

_FLOAT32_PAIRS = 500  # the fewest pairs in the average key for which float32 will do


def key_size(channels: int) -> int:
    """The length of a key's packed Gaussian: its mean, then its covariance's lower triangle."""
    return 2 * channels + triangle_size(2 * channels)


def radon_pixels(batch: "kernels.Batch", plan: Plan, projection: str, n_jobs: int | None) -> Floats:
    """The mean or the integral along each of the plan's lines: (images, channels, lines)."""
    pixels = np.ascontiguousarray(integrate(batch, plan.fan, n_jobs)[..., plan.kept])
    centres = batch.centres()[..., None]
    if projection == "mean":
        pixels /= plan.lengths
        pixels += centres
    else:
        pixels += centres * plan.lengths
    return pixels


def radon_keys(
    batch: "kernels.Batch", picture: Picture, settings: RadonSettings, n_jobs: int | None
) -> tuple[NDArray[np.int64], Floats]:
    """The keys' counts and packed Gaussians, for a batch of ``picture``'s shape and mask."""
    precise = _needs_float64(batch, settings)
    lanes = kernels.DOUBLE_LANES if precise else kernels.FLOAT_LANES
    # A square has eight symmetries and a rectangle four. They need that many lanes.
    can_use_symmetry = picture.mask is None and lanes >= (8 if batch.height == batch.width else 4)
    # Images that fill whole vectors go as they are; the rest fill the lanes with their symmetries.
    whole = batch.count - batch.count % lanes if can_use_symmetry else batch.count
    parts = [(0, whole, False), (whole, batch.count, True)]
    pixels, gaussians = None, []
    for start, stop, symmetric in (part for part in parts if part[0] < part[1]):
        plan = plans.get(picture, settings, symmetric, n_jobs)
        if pixels is None:
            pixels = radon_pixels(batch, plan, settings.projection, n_jobs)
        gaussians += [
            gaussians_of(pixels[start:stop][pack], plan, precise, n_jobs)
            for pack in spans(stop - start, lanes // len(plan.symmetries))
        ]
    return plan.counts, gaussians[0] if len(gaussians) == 1 else np.concatenate(gaussians)


def _needs_float64(batch: "kernels.Batch", settings: RadonSettings) -> bool:
    """Whether keys are likely to be singular, so that float32's error would rival the ridge.

    That is so for keys of few pairs, and for sums, whose channels all follow the line's length.
    """
    lines = settings.angles * 0.6 * (batch.height + batch.width)
    return settings.projection == "sum" or lines**2 / 2 < _FLOAT32_PAIRS * max(settings.keys, 110)


def gaussians_of(pixels: Floats, plan: Plan, precise: bool, n_jobs: int | None) -> Floats:
    """The packed Gaussians of as many images as fit one vector: (images, values, keys)."""
    table = kernels.RadonPixels(pixels, plan.symmetries, precise)
    trios = _trios(pixels.shape[1])
    sums = run(lambda page: table.sum_page(plan.page(page), trios), range(plan.page_count), n_jobs)
    return table.gaussians(reduce(iadd, sums), plan.weights, plan.members, plan.counts)


@cache
def _trios(channels: int) -> NDArray[np.int32]:
    """Triples of channels that together hold every pair of channels, chosen greedily."""
    if channels < 3:
        return np.array([[0, channels - 1, channels - 1]], np.int32)
    missing = set(combinations(range(channels), 2))
    trios = []
    while missing:
        every = combinations(range(channels), 3)
        trios.append(max(every, key=lambda trio: len(missing.intersection(combinations(trio, 2)))))
        missing.difference_update(combinations(trios[-1], 2))
    return np.array(trios, np.int32)
