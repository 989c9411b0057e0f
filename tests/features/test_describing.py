from functools import cache

import numpy as np
import pytest
import reference
from PIL import Image
from textures import as_bytes, assert_alike, assert_same_keys, disc, texture

import rrfd
from rrfd._core import kernels

CASES = [  # shape, angle step, bin size
    ((8, 8), 30, 0.1),
    ((9, 12, 3), 45, 0.1),
    ((16, 16, 3), 30, 0.1),
    ((31, 31, 5), 15, 0.2),
    ((33, 47, 3), 30, 0.05),
    ((65, 65, 3), 30, 0.1),
    ((72, 59), 20, 0.25),
    ((60, 70, 5), 36, 0.125),
    ((10, 300, 2), 60, 0.1),
    ((17, 17, 4), 180, 0.5),
    ((12, 12, 13), 90, 1),
]


@cache
def case(shape, angle_step, bin_size, projection):
    images = [texture(shape, 1, 0.5), 0.7 * texture(shape, 2, 2.0) + 9]
    x, y = (reference.describe(image, angle_step, bin_size, projection) for image in images)
    return images, x, {mode: reference.distance(x, y, mode) for mode in kernels.ILLUMINATIONS}


@pytest.mark.parametrize("projection", ["mean", "sum"])
@pytest.mark.parametrize(("shape", "angle_step", "bin_size"), CASES)
def test_agrees_with_the_reference(instruction_set, shape, angle_step, bin_size, projection):
    images, expected, distances = case(shape, angle_step, bin_size, projection)
    for copies in (1, 8):  # the lanes hold symmetries, then images
        d = rrfd.describe(images * copies, angle_step, bin_size, projection)
        assert_same_keys(d, *expected)
        for mode, distance in distances.items():
            assert rrfd.pairwise_distances(d[:2], None, mode)[0, 1] == pytest.approx(distance, 1e-3)


def masks(shape):
    y, x = np.indices(shape)
    return {
        "disc": disc(shape),
        "ring": disc(shape) & ~disc(shape, 0.25),
        "triangle": y > x,
        "checkerboard": (x + y) % 2 == 0,
        "two blobs": ((x < 9) & (y < 7)) | ((x > 25) & (y > 20)),
        "scattered": np.random.default_rng(3).random(shape) < 0.01,
    }


@pytest.mark.parametrize("angle_step", [30, 45])
@pytest.mark.parametrize("projection", ["mean", "sum"])
@pytest.mark.parametrize("name", masks((2, 2)))
def test_masks_agree_with_the_reference(instruction_set, name, projection, angle_step):
    image, mask = texture((37, 37, 3)), masks((37, 37))[name]
    d = rrfd.describe([image], angle_step, projection=projection, masks=[mask])
    assert_same_keys(d, *reference.describe(image, angle_step, 0.1, projection, mask), 1e-4)


@pytest.mark.parametrize("outside", [0, 1e30, np.nan, np.inf])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_pixels_outside_the_mask_have_no_effect(outside, dtype):
    image, mask = texture((50, 60, 3)).astype(dtype), masks((50, 60))["ring"]
    changed = np.where(mask[..., None], image, dtype(outside))
    a, b = (rrfd.describe([x], masks=[mask], local=True) for x in (image, changed))
    for name, column in a.columns.items():
        np.testing.assert_array_equal(column, b.columns[name])


def test_every_way_to_give_a_mask_is_the_same():
    image, mask = as_bytes(texture((40, 40, 3))) // 2, disc((40, 40))
    expected = rrfd.describe([image], masks=[mask])
    outside = np.broadcast_to(~mask[..., None], image.shape)
    assert_alike(rrfd.describe([np.ma.array(image, mask=outside)]), expected, 0)
    assert_alike(rrfd.describe([np.where(outside, 255, image)], nodata=255), expected)
    transparent = Image.fromarray(np.dstack([image, mask.astype(np.uint8) * 255]))
    assert_alike(rrfd.describe([transparent]), expected, 0)


def test_a_full_mask_changes_nothing_and_a_box_is_a_crop():
    image, box = texture((40, 50)), np.zeros((40, 50), bool)
    box[5:30, 8:41] = True
    assert_alike(rrfd.describe([image], masks=[box | True]), rrfd.describe([image]), 0)
    assert_alike(rrfd.describe([image], masks=[box]), rrfd.describe([image[5:30, 8:41]]), 0)


@pytest.mark.parametrize("shape", [(64, 64, 3), (41, 70, 3), (23, 18)])
@pytest.mark.parametrize("angle_step", [30, 45, 18])
def test_turns_flips_and_transposes_change_nothing(instruction_set, shape, angle_step):
    image = texture(shape)
    moved = [np.rot90(image), image[::-1], image[:, ::-1], image.swapaxes(0, 1)]
    assert_alike(rrfd.describe(moved, angle_step), rrfd.describe([image] * 4, angle_step))


def test_a_descriptor_does_not_depend_on_threads_or_on_its_batch():
    shapes = [(64, 64, 3)] * 150 + [(30, 45, 3), (700, 900, 3), (64, 64), (90, 33, 3)] * 2
    images = [texture(shape, i).astype(np.float32) for i, shape in enumerate(shapes)]
    one, two = (rrfd.describe(images, local=True, n_jobs=n_jobs) for n_jobs in (1, 2))
    for name, column in one.columns.items():
        np.testing.assert_array_equal(column, two.columns[name])
    for i in (0, 149, 150, 151, 152, 157):
        assert_alike(one[i], rrfd.describe([images[i]])._with_channels(3))


def test_grey_counts_as_three_equal_channels():
    grey, colour = texture((64, 64), 1), texture((64, 64, 3), 2)
    as_colour = np.dstack([grey] * 3)
    assert_alike(rrfd.describe([grey, colour]), rrfd.describe([as_colour, colour]))
    assert rrfd.distance(grey, colour) == pytest.approx(rrfd.distance(as_colour, colour), 1e-4)


def test_other_channel_counts_do_not_mix():
    with pytest.raises(ValueError, match=r"images\[0\] and images\[1\].*3 and with 4 channels"):
        rrfd.describe([texture((9, 9, 3)), texture((9, 9, 4))])


def test_iterators_progress_and_empty_collections(capsys):
    images = [texture((20, 20), i) for i in range(3)]
    assert_alike(rrfd.describe(iter(images), progress=True), rrfd.describe(images), 0)
    assert "image" in capsys.readouterr().err
    assert rrfd.describe([]).means.shape == (0, 110, 2)


def test_downscale_averages_blocks():
    image = texture((67, 50, 3))
    small = image[:66, :48].reshape(22, 3, 16, 3, 3).mean(axis=(1, 3))
    assert_alike(rrfd.describe([image], downscale=3), rrfd.describe([small]))
    with pytest.raises(rrfd.ImageError, match="at downscale=7 each side must be at least 56"):
        rrfd.describe([image], downscale=7)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"angle_step": 7}, "must divide 180"),
        ({"angle_step": 0}, "must divide 180"),
        ({"angle_step": "30"}, "must divide 180"),
        ({"angle_step": 1e-9}, "below the limit"),
        ({"bin_size": 0.3}, "must divide 1"),
        ({"bin_size": np.nan}, "must divide 1"),
        ({"bin_size": 1e-4}, "below the limit"),
        ({"projection": "max"}, "'mean', 'sum'"),
        ({"n_jobs": 0}, "n_jobs is 0"),
        ({"downscale": 1.5}, "whole number"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        rrfd.describe(np.ones((1, 8, 8)), **options)


def test_an_iterator_may_refill_one_buffer():
    images = [as_bytes(texture((20, 20), i)) for i in range(5)]
    masks = [image > 90 for image in images]

    def refilled(items, buffer, fill=np.copyto):
        for item in items:
            fill(buffer, item)
            yield buffer

    got = rrfd.describe(refilled(images, images[0].copy()), masks=refilled(masks, masks[0].copy()))
    assert_alike(got, rrfd.describe(images, masks=masks), 0)
    frames = refilled(map(Image.fromarray, images), Image.new("L", (20, 20)), Image.Image.paste)
    assert_alike(rrfd.describe(frames), rrfd.describe(images), 0)
