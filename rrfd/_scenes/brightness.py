"""A raster's brightness and contrast, from a sample of small patches."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from .._core import kernels
from .._io.raster import Raster
from .._utils.threads import spans
from .._utils.types import Box, Floats
from .wild import read_within_limits

_SIDE = kernels.PATCH_SIDE
_PATCHES = 1024  # sampled from one image
_BOX_SIDE = 256
_BOXES_A_SIDE = 6
_SCAN_SIDE = 1024
_CENTRAL = np.array([0.02, 0.98])
_FENCE = 5  # a patch this many central ranges beyond the rest is a fault, and is ignored


class Scaling(NamedTuple):
    """Features are made from ``(pixel - offset) / unit``."""

    offset: float
    unit: float

    def times(self, gain: float) -> "Scaling":
        return Scaling(self.offset * gain, self.unit * gain)


def patch_moments(patches: Floats) -> tuple[float, float]:
    """The mean and the deviation of all the patches' pixels."""
    means, deviations = patches.T
    return float(means.mean()), math.sqrt(means.var() + np.mean(deviations**2))


def sample_patches(raster: Raster) -> Floats:
    """The intensity's mean, deviation and finest detail, in patches spread over a raster."""
    sides = [_boxes_along(size, raster.downscale) for size in (raster.height, raster.width)]
    area = math.prod(sum(side.stop - side.start for side in boxes) for boxes in sides)
    step = max(1, round(math.sqrt(area / _PATCHES) / _SIDE))
    return np.concatenate([_patches_in(raster, box, step) for box in product(*sides)])


def first_patches(raster: Raster) -> Floats:
    """As ``sample_patches``, in the first part that has any, for a mask that the sample missed."""
    sides = (spans(size - _SIDE + 1, _SCAN_SIDE) for size in (raster.height, raster.width))
    tiles = product(*sides)
    boxes = (tuple(slice(side.start, side.stop + _SIDE - 1) for side in tile) for tile in tiles)
    found = (_patches_in(raster, box, 1) for box in boxes)
    return next(filter(len, found), np.empty((0, 3)))


def sound_patches(sample: Floats) -> Floats:
    """The means and the deviations of the patches that show no fill and no wild pixel."""
    patches = sample[:, :2]
    varied = patches[:, 1] > 1e-9 * np.abs(patches[:, 0])
    if varied.sum() > len(patches) / 4:  # or else it is a drawing, and flat areas are its subject
        patches = patches[varied]
    if len(patches):
        # These are numpy.quantile's, which would take a twentieth of a small image's inspection.
        ends = np.sort(patches[:, :1] + patches[:, 1:] * [-1, 1], axis=None)
        low, high = np.interp(_CENTRAL * (len(ends) - 1), np.arange(len(ends)), ends)
        reach = np.abs(patches[:, 0] - (low + high) / 2) + patches[:, 1]
        patches = patches[(reach <= _FENCE * (high - low)) | (high == low)]
    return patches


def _boxes_along(size: int, downscale: int) -> list[slice]:
    side = max(_SIDE, _BOX_SIDE // downscale)
    if size <= side * _BOXES_A_SIDE:
        return [slice(0, size)]
    starts = (np.arange(_BOXES_A_SIDE) * 2 + 1) * size // (2 * _BOXES_A_SIDE) - side // 2
    return [slice(start, start + side) for start in starts.tolist()]


def _patches_in(raster: Raster, box: Box, step: int) -> Floats:
    """Every ``step``-th patch of a box, each way, of those that are wholly inside the mask."""
    pixels, mask = read_within_limits(raster, box)[:2]
    return kernels.measure_patches(kernels.Batch([pixels], [mask], centred=False), step)
