"""Helpers for images that are read a box at a time."""

from itertools import product

import numpy as np
from numpy.testing import assert_array_equal

from rrfd._io.raster import Raster
from rrfd._io.sources import source
from rrfd._utils.threads import spans


def assert_boxes_match_the_whole(image):
    pixels, mask, depth = source(image).load()
    mask = np.ones(pixels.shape[:2], bool) if mask is None else mask
    raster = Raster.open(image)
    assert (raster.shape, raster.depth) == (pixels.shape, depth)
    for box in product(*(spans(side, side // 3 + 1) for side in pixels.shape[:2])):
        inside = raster.inside(box)
        assert_array_equal(True if inside is None else inside, mask[box])
        assert_array_equal(raster.stored(box)[0], pixels[box], strict=True)


class Counted:
    """An array that can only be sliced, and notes the pixels of each part read or written."""

    def __init__(self, array):
        self.array, self.shape, self.dtype, self.sizes = array, array.shape, array.dtype, []

    def __getitem__(self, box):
        self.sizes.append(np.prod(self.array[box].shape[:2]))
        return self.array[box].copy()

    def __setitem__(self, box, values):
        self.sizes.append(np.prod(values.shape[:2]))
        self.array[box] = values
