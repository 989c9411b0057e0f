"""Descriptors of the regions of a label image."""

from itertools import starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._features.describing import describe
from .._features.descriptors import Descriptors
from .._io.raster import Raster
from .._io.sources import Source, source


def describe_regions(image: Any, labels: Any, **options: Any) -> tuple[NDArray[Any], Descriptors]:
    """Describe each region of a label image, as ``skimage.measure.regionprops`` lists them.

    Parameters
    ----------
    image : array, path or Pillow image
        The picture that the regions lie in.
    labels : array of int, of shape (height, width)
        The region of each pixel; 0 is the background. Each must span at least 8 pixels a side.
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
    from scipy.ndimage import find_objects

    nodata = options.pop("nodata", None)
    quiet: dict[str, Any] = options | {"progress": False}
    describe([], **quiet)  # checks the options before the image is read
    raster = Raster.open(image, nodata=nodata)
    labels = np.asarray(labels)
    if labels.shape != raster.shape[:2] or labels.dtype.kind not in "uib" or labels.min() < 0:
        raise ValueError(
            f"labels has shape {labels.shape} and dtype {labels.dtype}; it must hold integers "
            f"from 0 up, in the image's shape {raster.shape[:2]}."
        )
    ids = np.unique(labels)
    ids = ids[ids > 0]
    # find_objects makes a slot for every number up to the largest, so number them densely.
    dense = np.searchsorted(ids, labels, "right")

    def region(number: int, box: tuple[slice, slice]) -> Source:
        inside = dense[box] == number + 1
        if raster.mask is not None:
            inside &= raster.mask[box]
        return source(raster.pixels[box], inside, name=f"region {ids[number]} of {raster.name}")

    described = describe(starmap(region, enumerate(find_objects(dense))), **options)
    described.columns["depths"][:] = raster.depth
    return ids, described
