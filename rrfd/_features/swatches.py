"""The swatch: a small patch of an image, on which a fit tries out changes of camera.

It is stored as its intensity and colour planes, so a grey one is the start of a colour one.
"""

import math
from itertools import starmap

import numpy as np
from numpy.typing import NDArray

from .._io.sources import Picture
from .._utils.types import Box, Floats, Mask
from .local import mixing

SWATCH_SIDE = 32

_FULL_SCALE = 32767
_OUTSIDE = -32768
_PLACES = 5  # along each axis, among which a masked image's swatch is chosen


def cut_swatches(pictures: list[Picture]) -> NDArray[np.int16]:
    """A swatch of each of these pictures of one shape, at its own scale: (images, values)."""
    count, channels = len(pictures), pictures[0].pixels.shape[2]
    patches = np.zeros((count, SWATCH_SIDE, SWATCH_SIDE, channels))
    inside = np.zeros(patches.shape[:3], bool)
    for patch, within, picture in zip(patches, inside, pictures, strict=True):
        box = _place(picture)
        pixels = picture.pixels[box]
        corner = np.s_[: pixels.shape[0], : pixels.shape[1]]
        within[corner] = True if picture.mask is None else picture.mask[box]
        np.copyto(patch[corner], pixels, where=within[corner][..., None])
    planes = mixing(channels) @ patches.reshape(count, -1, channels).transpose(0, 2, 1)
    planes *= _FULL_SCALE / np.maximum(np.abs(planes).max(axis=(1, 2), keepdims=True), 1e-100)
    swatches = np.rint(planes).astype(np.int16)
    swatches[:, 0][~inside.reshape(count, -1)] = _OUTSIDE
    return swatches.reshape(count, -1)


def _place(picture: Picture) -> Box:
    """The middle of the picture or, with a mask, the most central place with the most inside."""
    room = [max(side - SWATCH_SIDE, 0) for side in picture.pixels.shape[:2]]

    def box(down: int, across: int) -> Box:
        starts = (k * free // (_PLACES - 1) for k, free in zip((down, across), room, strict=True))
        return tuple(slice(start, start + SWATCH_SIDE) for start in starts)

    middle, mask = _PLACES // 2, picture.mask
    if mask is None:
        return box(middle, middle)
    places = sorted(np.ndindex(_PLACES, _PLACES), key=lambda at: math.dist(at, (middle, middle)))
    return max(starmap(box, places), key=lambda place: int(np.count_nonzero(mask[place])))


def swatch_pixels(swatches: NDArray[np.int16], channels: int) -> tuple[Floats, Mask]:
    """The swatches as (images, side, side, channels), zero outside, and where they are inside."""
    planes = swatches.reshape(len(swatches), channels, SWATCH_SIDE, SWATCH_SIDE)
    inside = planes[:, 0] != _OUTSIDE
    pixels = np.moveaxis(planes, 1, 3) @ np.linalg.inv(mixing(channels)).T
    return pixels * inside[..., None], inside
