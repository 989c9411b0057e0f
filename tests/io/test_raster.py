"""One large image, read a box at a time."""

from dataclasses import replace

import numpy as np
import pytest
from textures import disc, texture

from rrfd._io.raster import Raster
from rrfd._io.sources import source


def test_opening_neither_crops_nor_copies():
    image, mask = texture((20, 24)).astype(">i4")[::-1], disc((20, 24))
    raster = Raster.open(image, mask)
    pixels, inside = raster.stored(np.s_[:, :])
    assert np.shares_memory(pixels, image)
    np.testing.assert_array_equal(pixels, image[..., None], strict=True)
    np.testing.assert_array_equal(inside, mask)
    assert Raster.open(image, mask | True).stored(np.s_[:, :])[1] is None


@pytest.mark.parametrize("downscale", [1, 3])
def test_a_box_is_the_same_from_the_whole_and_from_a_part(downscale):
    image, mask = texture((62, 91, 2)), disc((62, 91))
    whole = Raster.open(image, mask, downscale=downscale)
    box = np.s_[4:15, 10 : whole.width]
    own = whole.own_pixels(box)
    assert own[1].stop == 91  # with what downscaling leaves over
    part = replace(whole, scene=source(image[own], mask[own]).scene(), part=own)
    expected = whole.read(np.s_[0 : whole.height, 0 : whole.width])
    for got in (whole.read(box), part.read(box)):
        np.testing.assert_allclose(got.pixels, expected.pixels[box])
        np.testing.assert_array_equal(got.mask, expected.mask[box])
