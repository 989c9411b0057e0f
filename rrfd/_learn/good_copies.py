"""Which good images show the same piece of surface, and so must be held out together."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from .._features.embedding import Embedding
from .._features.local import vector_statistics
from .._features.recipes import latest_recipe
from .._features.thumbnails import sketches
from .._io.batches import make_batch
from .._io.raster import Raster
from .._scenes.grids import in_channels
from .._scenes.wild import read_within_limits
from .._utils.types import Box, Codes, Vectors
from .near_copies import near_copy_groups
from .overlaps import Spots, spots_of

_MIDDLE_SIDE = 1024  # of the part of an image by which its copies are known
_GRAIN_SIDE, _SPOTS_SIDE = 48, 512
_MOST_COPIES = 8  # if more than this, and most of the images, look alike, their grain must agree
_SAME_GRAIN = 0.3  # the least correlation of copies' grains; chance gives about half of it


class Signature(NamedTuple):
    """An image's vector, sketch and spots, and the signs of its Laplacian at its very middle."""

    vector: Vectors
    sketch: NDArray[np.uint16]
    grain: NDArray[np.int8]
    spots: Spots


def signature_of(raster: Raster) -> Signature:
    middle = read_within_limits(raster, _middle((raster.height, raster.width), _MIDDLE_SIDE))
    batch = make_batch([in_channels(middle, 1) if raster.channels == 3 else middle])
    recipe = latest_recipe().for_models.without("pooled")
    columns = vector_statistics(batch, recipe.statistics, False, 1)
    vector = Embedding(batch.channels, recipe=recipe).of_statistics(columns, 0)[0][0]
    with np.errstate(invalid="ignore"):  # pixels outside a mask may hold anything
        bends = ndimage.laplace(middle.pixels[_middle(middle.pixels.shape, _GRAIN_SIDE)].mean(2))
    grain = np.subtract(bends > 0, bends < 0, dtype=np.int8)
    box = _middle(middle.pixels.shape, _SPOTS_SIDE)
    inside = None if middle.mask is None else middle.mask[box]
    spots = spots_of(middle.pixels[box][..., raster.channels // 2], inside)
    return Signature(vector, sketches(batch)[0], grain, spots)


def copy_groups(images: list[Signature], n_jobs: int | None) -> Codes:
    """Number the images so that near copies share a number.

    Different parts in one fixture have the same sketch too, but only copies have the same grain.
    """
    vectors, sketched, grains, _ = zip(*images, strict=True)
    count = len(images)
    codes = np.zeros(count, np.intp)
    groups = near_copy_groups(np.array(vectors), np.array(sketched), codes, None, n_jobs)
    alike = np.flatnonzero(np.bincount(groups)[groups] > max(_MOST_COPIES, count / 2))
    if alike.size:
        first, *others = (grains[row] for row in alike[: 2 * _MOST_COPIES])
        if np.median([_correlation(first, other) for other in others]) < _SAME_GRAIN:
            groups[alike] = count + alike
    return groups


def _correlation(first: NDArray[np.int8], second: NDArray[np.int8]) -> float:
    """The highest under any shift, flip and quarter turn."""
    size = _GRAIN_SIDE, _GRAIN_SIDE
    turned = (np.rot90(side, turns) for side in (second, second.T) for turns in range(4))
    spectra = np.array([np.fft.rfft2(grain, size) for grain in turned])
    return float(np.fft.irfft2(spectra * np.fft.rfft2(first, size).conj(), size).max() / first.size)


def _middle(shape: tuple[int, ...], side: int) -> Box:
    return tuple(
        slice(max(size - side, 0) // 2, min((size + side) // 2, size)) for size in shape[:2]
    )
