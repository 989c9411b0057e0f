"""Descriptors of the regions of a label image."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._features.describing import as_descriptors, describe
from .._features.descriptors import Descriptors, empty_columns
from .._io.sources import Source, source
from .._utils.limits import MIN_SIDE
from .._utils.types import Codes, Mask

_BLOCK = 32  # pixels a side, of the pieces in which a sprawling region is gathered
_GAP = 16  # between those pieces, so that the filters carry little from one to the next
_MOST_SPRAWL = 4  # the area of a region's box, over that of its gathered pieces


def describe_regions(
    image: Any, labels: Any, *, local: bool = True, nodata: float | None = None, **options: Any
) -> tuple[NDArray[Any], Descriptors]:
    """Describe each region of a label image, as ``skimage.measure.regionprops`` lists them.

    Only a region's own pixels count. One under 8 pixels high or wide is mirrored up to that size,
    so a single pixel is a flat patch of its colour.

    Parameters
    ----------
    image : array, path or Pillow image
        The picture that the regions lie in.
    labels : array of int, of shape (height, width)
        The region of each pixel; 0 is the background. Regions may have any size and shape.
    local : bool, default True
        Add the local key, which the classifier, the transformer and the index need.
    nodata : float, optional
        A pixel value that stands for outside the mask. A region with no pixel inside is blank: its
        Radon counts are zero, its vector is NaN, its label is unknown, and fitting leaves it out.
    **options
        Passed to :func:`describe`.

    Returns
    -------
    ids : ndarray
        The regions' labels, in rising order.
    descriptors : Descriptors
        One for each.

    Examples
    --------
    >>> labels = np.repeat([[0, 3, 7]], 20, axis=1).repeat(20, axis=0)
    >>> ids, descriptors = describe_regions(np.random.default_rng(0).random((20, 60)), labels)
    >>> ids.tolist(), len(descriptors)
    ([3, 7], 2)
    """
    from scipy.ndimage import value_indices

    progress = options.pop("progress", False)
    settings = describe([], local=local, **options).settings  # checks them before any reading
    given = source(image, nodata=nodata)
    pixels, mask, depth = given.load()
    labels = np.asarray(labels)
    if labels.shape != pixels.shape[:2] or labels.dtype.kind not in "uib" or labels.min() < 0:
        raise ValueError(
            f"labels has shape {labels.shape} and dtype {labels.dtype}; it must hold integers "
            f"from 0 up, in the image's shape {pixels.shape[:2]}."
        )
    ids = np.unique(labels[labels > 0])
    # value_indices makes a slot for every number up to the largest, so number them densely.
    dense = np.searchsorted(ids, labels, "right")
    places = value_indices(dense if mask is None else dense * mask, ignore_value=0)
    rows = np.array(sorted(places), np.intp) - 1

    def region(row: int) -> Source:
        ys, xs = places[row + 1]
        picture, inside = _cut_out(pixels[ys, xs], *_gathered(ys, xs), settings.downscale)
        return source(picture, inside, name=f"region {ids[row]} of {given.name}")

    n_jobs = options.get("n_jobs")
    described = as_descriptors(map(region, rows), settings, n_jobs, progress, len(rows))
    if len(rows) < len(ids):
        channels, seen = pixels.shape[2], described
        described = Descriptors(settings, channels, empty_columns(settings, channels, ids.shape))
        described._write(rows, seen)
    described.columns["depths"][:] = depth
    return ids, described


def _gathered(ys: Codes, xs: Codes) -> tuple[Codes, Codes]:
    """Where a region's pixels lie in its own picture, whose area is in proportion to their number.

    That is their box, unless they sprawl across it, as a long diagonal or a scattered region does.
    """
    ys, xs = ys - ys.min(), xs - xs.min()
    height, width = int(ys.max()) + 1, int(xs.max()) + 1
    blocks, block_of = np.unique(ys // _BLOCK * width + xs // _BLOCK, return_inverse=True)
    pitch = _BLOCK + _GAP
    if height * width <= _MOST_SPRAWL * len(blocks) * pitch**2:
        return ys, xs
    down, across = np.divmod(block_of, math.isqrt(len(blocks) - 1) + 1)
    ys, xs = down * pitch + ys % _BLOCK, across * pitch + xs % _BLOCK
    return ys - ys.min(), xs - xs.min()


def _cut_out(
    values: NDArray[Any], ys: Codes, xs: Codes, downscale: int
) -> tuple[NDArray[Any], Mask]:
    """A picture of these pixels and its mask, mirrored until they are large enough to describe."""
    inside = np.zeros((ys.max() + 1, xs.max() + 1), bool)
    picture = np.zeros((*inside.shape, values.shape[1]), values.dtype)
    picture[ys, xs], inside[ys, xs] = values, True
    copies = -(-MIN_SIDE * downscale // np.array(inside.shape))
    while True:
        margins = [(0, extra) for extra in (copies - 1) * inside.shape]
        mirrored = np.pad(inside, margins, "symmetric")
        if _shrunk_span(mirrored, downscale) >= MIN_SIDE:
            return np.pad(picture, [*margins, (0, 0)], "symmetric"), mirrored
        copies *= 2


def _shrunk_span(inside: Mask, downscale: int) -> int:
    """The shorter side of a mask's box after downscaling, which drops the pixels left over."""
    whole = inside[tuple(slice(side - side % downscale) for side in inside.shape)]
    lines = (np.flatnonzero(whole.any(axis=axis)) // downscale for axis in (0, 1))
    return min(int(at[-1] - at[0]) + 1 if at.size else 0 for at in lines)
