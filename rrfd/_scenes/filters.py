"""Filters over a map's cells, which are the last two axes. They mirror the map at its edges."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core import kernels
from .._utils.types import Box, Codes, Vectors

Planes = NDArray[np.float32]


@lru_cache(64)
def gaussian_taps(deviation: float, radius: int | None = None) -> Vectors:
    """The weights of a Gaussian, by default out to three deviations."""
    radius = math.ceil(3 * deviation) if radius is None else radius
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / (deviation or 1)) ** 2)
    return np.asarray(taps / taps.sum(), np.float32)


def smoothed(planes: NDArray[Any], taps: Vectors) -> Planes:
    return _filtered(planes, taps, False)


def blurred(planes: NDArray[Any], deviation: float, radius: int | None = None) -> Planes:
    return smoothed(planes, gaussian_taps(deviation, radius))


def largest_within(planes: NDArray[Any], radius: int) -> Planes:
    return _filtered(planes, np.ones(2 * radius + 1, np.float32), True)


def _filtered(planes: NDArray[Any], taps: Vectors, largest: bool) -> Planes:
    stack = np.ascontiguousarray(planes, np.float32).reshape(-1, *planes.shape[-2:])
    return kernels.filter_planes(stack, taps, largest).reshape(planes.shape)


def enlarged(cells: Planes, factor: int, box: Box) -> Planes:
    """A box of the plane that is ``factor`` times finer, by linear interpolation."""
    height, width = (side.stop - side.start for side in box)
    return kernels.enlarge(cells, factor, box[0].start, box[1].start, height, width)


def likeliest(planes: Planes) -> Codes:
    """The first axis's argmax, which NumPy's own finds slowly."""
    best, top = np.zeros(planes.shape[1:], np.min_scalar_type(len(planes))), planes[0].copy()
    for k in range(1, len(planes)):
        np.maximum(best, (planes[k] > top) * best.dtype.type(k), out=best)
        np.maximum(top, planes[k], out=top)
    return best
