"""The small kernels under maps, against SciPy and NumPy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from textures import disc, texture

from rrfd._features.local import cell_sums, outlines
from rrfd._io.batches import make_batch
from rrfd._io.raster import Raster
from rrfd._io.sources import Picture
from rrfd._scenes import filters
from rrfd._scenes.brightness import sample_patches

SHAPES = [(1, 1), (2, 37), (19, 3), (33, 70)]


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("radius", [0, 1, 5])
def test_filters_mirror_the_edges(instruction_set, shape, radius):
    planes = noise(3, *shape)
    expected = ndimage.gaussian_filter(planes, 1.5, radius=radius, axes=(1, 2))
    np.testing.assert_allclose(filters.blurred(planes, 1.5, radius), expected, atol=1e-6)
    expected = ndimage.maximum_filter(planes, 2 * radius + 1, axes=(1, 2))
    np.testing.assert_array_equal(filters.largest_within(planes, radius), expected)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("factor", [2, 4, 12])
def test_enlarging_interpolates_between_the_cells_middles(instruction_set, shape, factor):
    cells, box = noise(*shape), tuple(slice(1, factor * side + factor - 1) for side in shape)
    places = (np.mgrid[box] + 0.5) / factor - 0.5
    expected = ndimage.map_coordinates(cells, places, order=1, mode="nearest")
    np.testing.assert_allclose(filters.enlarged(cells, factor, box), expected, atol=1e-5)


@pytest.mark.parametrize("count", [1, 2, 255, 300])
def test_the_likeliest_plane_is_the_first_largest(count):
    planes = noise(count, 9, 40).round(1)
    np.testing.assert_array_equal(filters.likeliest(planes), planes.argmax(axis=0))


@pytest.mark.parametrize("channels", [1, 3, 5])
@pytest.mark.parametrize("masked", [False, True])
def test_an_outline_is_part_of_the_local_key(instruction_set, channels, masked):
    image = texture((45, 600, channels), 1, 1.5) * 1e-3
    batch = make_batch([Picture(image, disc(image.shape) if masked else None, "an image", 0)])
    ys, xs = np.array([2, 6, 7, 30, 45]), np.array([0, 4, 5, 23, 300, 597])
    expected = outlines(cell_sums(batch, ys, xs, "local", 1), channels)
    sizes = np.abs(expected).max(axis=(0, 1))
    got = cell_sums(batch, ys, xs, "outline", 2)
    np.testing.assert_allclose(got / sizes, expected / sizes, atol=1e-5)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32, np.float64])
def test_patches_inside_the_mask_are_measured(instruction_set, dtype):
    image = texture((53, 70, 3), 1, 1.5).astype(dtype)
    mask = disc(image.shape)
    inside, patches = (
        sliding_window_view(plane, (8, 8))[::8, ::8] for plane in (mask, image.mean(2, np.float64))
    )
    patches = patches[inside.all(axis=(2, 3))]
    bends = np.abs([ndimage.laplace(patch)[1:-1, 1:-1] for patch in patches])
    expected = patches.mean((1, 2)), patches.std((1, 2)), bends.mean((1, 2))
    np.testing.assert_allclose(sample_patches(Raster.open(image, mask)).T, expected)
