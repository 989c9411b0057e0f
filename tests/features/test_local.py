from functools import cache

import numpy as np
import pytest
import reference
from textures import assert_local_key, assert_pooled_key, disc, texture

import rrfd
from rrfd._utils.packing import triangle_index

SHAPES = [
    (8, 8),
    (9, 13, 3),
    (40, 37, 2),
    (64, 64, 3),
    (21, 33, 5),
    (12, 17, 16),
    (9, 1100, 3),
    (700, 800),
]


@pytest.mark.parametrize("shape", SHAPES)
def test_the_local_key_agrees_with_the_reference(instruction_set, shape):
    image = texture(shape)
    assert_local_key(rrfd.describe([image], 90, local=True), *reference.local_values(image))


@pytest.mark.parametrize("shape", [(41, 50), (60, 43, 3), (30, 600, 4)])
def test_a_masked_local_key_agrees_with_the_reference(instruction_set, shape):
    image, mask = texture(shape), disc(shape, 0.6) & ~disc(shape, 0.2)
    mask[::7, 1::5] = False
    values, directions = reference.local_values(image, mask)
    got = rrfd.describe([image], 90, local=True, masks=[mask])
    assert_local_key(got, values[:, mask], directions[:, mask])


@pytest.mark.parametrize("shape", [*SHAPES[:-1], (19, 20), (130, 529)])
def test_the_pooled_key_agrees_with_the_reference(instruction_set, shape):
    image = texture(shape)
    assert_pooled_key(rrfd.describe([image], 90, local=True), *pooled_key_of(shape))


@cache
def pooled_key_of(shape):
    return reference.pooled_key(texture(shape))


@pytest.mark.parametrize("shape", [(41, 50), (60, 43, 3), (30, 600, 4)])
def test_a_masked_pooled_key_agrees_with_the_reference(instruction_set, shape):
    image, mask = texture(shape), disc(shape, 0.6) & ~disc(shape, 0.3)
    mask[::7, 1::5] = False
    got = rrfd.describe([image], 90, local=True, masks=[mask])
    assert_pooled_key(got, *reference.pooled_key(image, mask))


@pytest.mark.parametrize(
    ("shape", "masked"), [((128, 128, 3), False), ((131, 150, 3), True), ((530, 1030, 2), False)]
)
def test_an_ample_images_keys_are_of_half_of_its_pixels(instruction_set, shape, masked):
    mask = ~disc(shape, 0.15) if masked else np.ones(shape[:2], bool)
    got = rrfd.describe([texture(shape)], 90, local=True, masks=[mask])
    half, (values, directions), (phasors, products) = sampled_keys_of(shape, masked)
    assert_local_key(got, values[:, mask], directions[:, mask])
    assert_local_key(got, values[:, mask & half], directions[:, mask & half], column="sampled")
    assert_pooled_key(got, 2 * phasors, 2 * products)


def test_only_colour_inside_the_mask_makes_an_image_ample():
    grey = texture((140, 150)).astype(float)[..., None].repeat(3, axis=2)
    tinted, mask = grey.copy(), np.ones((140, 150), bool)
    tinted[5, 5, 2], mask[5, 5] = grey[5, 5, 2] + 1, False
    images, masks = [grey, tinted, tinted, grey], [None, None, mask, None]
    columns = rrfd.describe(images, 90, local=True, masks=masks).columns
    assert (columns["sampled"] == columns["local"]).all(axis=1).tolist() == [1, 0, 1, 1]


@cache
def sampled_keys_of(shape, masked):
    image, half = texture(shape), reference.sampled_half(shape)
    mask = ~disc(shape, 0.15) if masked else None
    return half, reference.local_values(image, mask), reference.pooled_key(image, mask, sample=half)


@pytest.mark.parametrize("shape", [(128, 128, 3), (129, 141, 3), (134, 131, 4), (140, 139, 3)])
def test_sampling_keeps_the_exact_invariances(instruction_set, shape):
    image = texture(shape)
    turned = [np.rot90(side, k) for side in (image, 3 * image[::-1]) for k in range(4)]
    vectors = rrfd.RRFDTransformer().transform(turned)
    np.testing.assert_allclose(vectors - vectors[0], 0, atol=1e-3)


@pytest.mark.parametrize("period", [2, 3, 4, 8, 12, 16])
def test_the_sample_is_fair_to_a_periodic_pattern(period):
    tile = np.random.default_rng(period).random((period, period))
    pattern = np.tile(tile, (241 // period + 1,) * 2)[:241, :241]
    described = rrfd.describe([pattern[..., None] * [1.1, 1, 0.9]], local=True)
    squares = 12 + np.diag(triangle_index(26))
    sampled, whole = (described.columns[name][0, squares] for name in ("sampled", "local"))
    np.testing.assert_allclose(sampled, whole, 0.1, 1e-3 * whole.max())


@pytest.mark.parametrize("x", [70, 71])
def test_a_lone_bright_pixel_counts_whichever_half_it_is_in(x):
    image = np.zeros((160, 160, 3))
    image[80, x] = 1.1, 1, 0.9
    whole, sampled = (rrfd.RRFDTransformer(recipe=r).transform([image])[0, :190] for r in (1, 2))
    assert np.linalg.norm(sampled - whole) < 0.15 * np.linalg.norm(whole)


@pytest.mark.parametrize("recipe", [1, 2])
def test_an_ample_images_descriptor_serves_each_recipe(recipe):
    images = [texture((130, 140, 3), seed) for seed in range(2)]
    model = rrfd.RRFDTransformer(recipe=recipe).fit(images)
    described = rrfd.describe(images, local=True)
    np.testing.assert_allclose(model.transform(described), model.transform(images), atol=1e-4)


def test_the_pooled_key_leaves_the_local_key_alone():
    images = [texture((30, 40, 3))]
    first, second = (rrfd.describe(images, local=True, recipe=recipe) for recipe in (1, 2))
    assert "pooled" not in first.columns
    np.testing.assert_allclose(first.columns["local"], second.columns["local"], 1e-6, 0.1)


def test_the_local_key_leaves_the_radon_keys_alone():
    images = [texture((30, 40, 3))]
    plain, both = rrfd.describe(images), rrfd.describe(images, local=True)
    assert "local" not in plain.columns
    np.testing.assert_array_equal(plain.covariances, both.covariances)


@pytest.mark.parametrize("shape", [(8, 9), (24, 48, 3), (61, 35, 2), (30, 1100, 5)])
def test_the_sketch_agrees_with_the_reference(instruction_set, shape):
    image = texture(shape)
    got = rrfd.describe([image], 90, local=True).columns["sketch"][0]
    np.testing.assert_allclose(got, reference.sketch(image).ravel(), atol=1)
