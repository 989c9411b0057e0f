"""Which good images are overlapping crops of one picture, and so would vouch for one another.

An image is known by the grain around its strongest spots, which a crop keeps wherever it lies.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._scenes.filters import blurred, largest_within
from .._utils.types import Codes, Mask
from .near_copies import linked
from .splits import group_counts

_SPOTS = 64
_SIDE = 16  # of the square of grain about a spot
_KEYS, _KEY_BYTES = 10, 3  # parts of a grain; spots that are neighbours by any are compared
_MOST_DIFFERENCE = 0.12  # of two grains' signs; JPEG changes some, and chance about half
_LEAST_SHIFT = 8  # pixels; what stays in place is a fixture, or a copy of the whole image
_MOST_SHARED = 0.2  # of an image's spots


class Spots(NamedTuple):
    """Each spot's row and column, and the signs of the finest detail about it, as packed bits."""

    places: Codes
    grains: NDArray[np.uint8]


def spots_of(band: NDArray[Any], mask: Mask | None) -> Spots:
    """The strongest spots of one band whose grain is inside the image and its mask."""
    levels = np.where(True if mask is None else mask, band, np.float64(0))
    levels -= levels.mean()
    intensity = (levels / (np.abs(levels).max() or 1)).astype(np.float32)
    fine = blurred(intensity, 0.7)
    bright = fine > blurred(intensity, 1.2)
    strength, half = np.abs(fine - blurred(intensity, 2)), _SIDE // 2
    found = (strength == largest_within(strength, 4)) & (strength > 0)
    if mask is not None:
        found &= largest_within(~mask, half) == 0
    corners = np.argwhere(found[half:-half, half:-half])
    corners = corners[np.argsort(-strength[*(corners + half).T], kind="stable")[:_SPOTS]]
    steps = np.arange(_SIDE)
    squares = bright[corners[:, 0, None, None] + steps[:, None], corners[:, 1, None, None] + steps]
    # Neighbours' signs go together, so each key takes scattered ones.
    scattered = squares.reshape(-1, _SIDE**2)[:, np.arange(_SIDE**2) * 37 % _SIDE**2]
    return Spots(corners, np.packbits(scattered, axis=1))


def without_overlaps(images: list[Spots], specimens: Codes) -> Mask:
    """Keep each image that shares few spots with the other specimens that are kept before it."""
    places, grains = map(np.concatenate, zip(*images, strict=True))
    kept, sizes = np.ones(len(images), bool), [len(image.places) for image in images]
    if not len(places):
        return kept
    same = _same_spots(grains)
    # A spot that recurs within an image is of a pattern, and one that never moves is of a fixture.
    telling = np.bincount(same) == group_counts(same, np.arange(len(images)).repeat(sizes))
    shifts = np.abs(places - places[np.unique(same, return_index=True)[1]][same]).max(axis=1)
    telling &= np.bincount(same, shifts >= _LEAST_SHIFT) > 0
    shown_by = np.full(len(telling), -1)
    for number, own in enumerate(np.split(same, np.cumsum(sizes)[:-1])):
        shared = (shown_by[own] >= 0) & (shown_by[own] != specimens[number])
        kept[number] = np.count_nonzero(shared) <= _MOST_SHARED * len(own)
        if kept[number]:
            shown_by[own[telling[own]]] = specimens[number]
    return kept


def _same_spots(grains: NDArray[np.uint8]) -> Codes:
    """Number the spots so that those of one grain share a number."""
    links = []
    for key in grains[:, : _KEYS * _KEY_BYTES].T.reshape(_KEYS, _KEY_BYTES, -1):
        order = np.lexsort(key)
        differences = np.unpackbits(grains[order[:-1]] ^ grains[order[1:]], axis=1).mean(axis=1)
        links.append(np.array([order[:-1], order[1:]])[:, differences < _MOST_DIFFERENCE])
    first, second = np.hstack(links)
    return linked(first, second, len(grains))
