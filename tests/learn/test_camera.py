"""A fit damps changes of camera, unless they are what tells the classes apart."""

import io

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter
from textures import as_bytes, disc, labelled, texture

import rrfd
from rrfd import RRFDClassifier


def blurred(image, rng):
    return gaussian_filter(image.astype(float), 1, axes=(0, 1))


def noisy(image, rng):
    return image + rng.normal(0, 8, image.shape)


def compressed(image, rng):
    Image.fromarray(as_bytes(image)).save(file := io.BytesIO(), "JPEG", quality=40)
    return np.asarray(Image.open(file))


def tinted(image, rng):
    return image * [1, 0.94, 0.88]


def weaves(count, seed, channels=3):
    """Three classes of one grain, which differ in how their coarse structure is shaped."""
    images = []
    for i in range(3 * count):
        rng, kind = np.random.default_rng([seed, i]), i % 3
        coarse = gaussian_filter(rng.normal(size=(64, 64)), [(2.5, 2.5), (2, 3.2), (2, 2)][kind])
        coarse = np.abs(coarse) if kind == 2 else coarse
        coarse = 20 * (coarse - coarse.mean()) / coarse.std()
        images.append(90 + coarse[..., None] + texture((64, 64, channels), 99 * seed + i, 0.5) / 6)
    return as_bytes(np.array(images)), np.arange(3 * count) % 3


@pytest.mark.parametrize("channels", [1, 3, 7])
@pytest.mark.parametrize("masked", [False, True])
def test_a_changed_camera_costs_less_than_under_recipe_1(channels, masked):
    (train, labels), (test, truth) = weaves(5, 1, channels), weaves(10, 2, channels)
    rng = np.random.default_rng(0)
    changed = [as_bytes(change(x, rng)) for change in (blurred, noisy) for x in test]
    train, changed = (
        rrfd.describe(x, local=True, masks=[disc((64, 64), 0.55) if masked else None] * len(x))
        for x in (train, changed)
    )
    first, second = (
        RRFDClassifier(recipe=recipe).fit(train, labels).score(changed, np.tile(truth, 2))
        for recipe in (1, 2)
    )
    assert second > max(0.85, first + 0.1)


@pytest.mark.parametrize("change", [blurred, noisy, compressed, tinted])
def test_a_change_that_is_the_class_is_learned_from_five_images(change):
    rng = np.random.default_rng(0)
    images, _ = weaves(20, 3)
    labels = np.arange(60) % 2
    images = [as_bytes(change(x, rng)) if k else x for x, k in zip(images, labels, strict=True)]
    assert RRFDClassifier().fit(images[:10], labels[:10]).score(images[10:], labels[10:]) > 0.95


@pytest.mark.parametrize("shape", [(20, 24), (48, 48, 3), (40, 40, 16)])
def test_descriptors_and_images_give_one_model(tmp_path, shape):
    (images, labels), (test, _) = labelled(5, shape), labelled(2, shape, seed=1)
    rrfd.save(rrfd.describe(images, local=True), tmp_path / "descriptors")
    first, second = (
        RRFDClassifier().fit(given, labels).decision_function(test)
        for given in (images, rrfd.load(tmp_path / "descriptors"))
    )
    np.testing.assert_allclose(first, second, 1e-3, 1e-2)


@pytest.mark.parametrize("shape", [(37, 50), (48, 43, 3)])
def test_gain_quarter_turns_and_flips_change_no_probability(shape):
    model = RRFDClassifier().fit(*labelled(5, shape))
    image = texture(shape, 77, 0.8)
    same = [image * 0.3, np.rot90(image), np.rot90(image, 2), image[::-1], image[:, ::-1]]
    scores = model.decision_function([image, *same])
    np.testing.assert_allclose(scores[1:], scores[[0] * 5], atol=1e-3 * np.abs(scores).max())
