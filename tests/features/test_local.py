from functools import cache

import numpy as np
import pytest
import reference
from textures import assert_local_key, assert_pooled_key, disc, texture

import rrfd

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


@pytest.mark.parametrize("shape", [*SHAPES[:-1], (19, 20), (530, 1030)])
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
