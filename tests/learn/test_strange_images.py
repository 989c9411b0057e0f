"""Images unlike the training set, in texture or in colour."""

import numpy as np
import pytest
from textures import as_bytes, labelled, texture

import rrfd
from rrfd import RRFDClassifier

TRAIN, TEST = labelled(8), labelled(8, seed=1)
TINTS = {"coarse": (1, 0.8, 0.5), "fine": (0.5, 0.8, 1), "medium": (0.7, 1, 0.6)}


def tinted(images, labels):
    return as_bytes([x[..., None] * TINTS[label] for x, label in zip(images, labels, strict=True)])


def as_rgb(images):
    return images[..., None].repeat(3, axis=3)


def test_probabilities_fall_for_strange_images_and_stay_for_familiar_ones():
    model, familiar = RRFDClassifier().fit(tinted(*TRAIN), TRAIN[1]), tinted(*TEST)
    dark = np.random.default_rng(0).poisson(2, (48, 48, 3))
    strange = [familiar[0] * 0, familiar[0] * 0 + 255, dark, *familiar[..., [1, 2, 0]]]
    assert model.predict_proba(familiar).max(axis=1).mean() > 0.95
    sureness = model.predict_proba(strange).max(axis=1)
    assert sureness[:3].max() < 0.5
    assert sureness[3:].mean() < 0.5  # swapped colours are partly a tint, which is damped
    assert sureness.max() < 0.7
    assert model.predict_map(np.zeros((96, 96, 3)), output="probabilities").max() < 0.5
    labels, probabilities, novelty = model.predict_with_novelty(strange)
    np.testing.assert_array_equal(labels, model.predict(strange))
    np.testing.assert_allclose(probabilities, model.predict_proba(strange).max(axis=1))
    np.testing.assert_array_equal(novelty, model.novelty_score(strange))


@pytest.mark.parametrize("stray", ["a pixel", "an image", "codec noise"])
def test_stray_colour_leaves_a_grey_model_grey(stray):
    images = as_rgb(TRAIN[0])
    if stray == "a pixel":
        images[0, 0, 0, 0] ^= 1
    elif stray == "an image":
        images[0] = images[0] * (1, 0.7, 0.5)
    else:
        rng = np.random.default_rng(0)
        images = as_bytes(
            images + rng.normal(0, 1, images.shape) + rng.normal(0, 0.5, (24, 1, 1, 3))
        )
    model = RRFDClassifier().fit(images, TRAIN[1])
    assert model.predict_proba(as_rgb(TEST[0]) * (1, 0.9, 0.8)).max(axis=1).mean() > 0.9
    assert model.score(as_rgb(TEST[0]) * (1, 0.9, 0.8), TEST[1]) == 1


def test_a_faint_tint_that_tells_the_classes_apart_is_learnt():
    labels = np.arange(30) % 2
    images = as_bytes(
        [texture((48, 48, 1), i) * (1, 1, 1 - 0.02 * k) for i, k in enumerate(labels)]
    )
    assert RRFDClassifier().fit(images[:10], labels[:10]).score(images[10:], labels[10:]) == 1


def test_a_colour_model_reads_grey_images_by_their_intensity(tmp_path):
    rrfd.save(RRFDClassifier(reject=0.05).fit(tinted(*TRAIN), TRAIN[1]), tmp_path / "model")
    model, colour = rrfd.load(tmp_path / "model"), tinted(*TEST)
    for images in (TEST[0], as_rgb(TEST[0]), [*TEST[0][:12], *colour[12:]]):
        assert model.score(images, TEST[1]) > 0.8
    assert (model.predict_map(texture((96, 96), 7, 3)) == "coarse").all()


def test_being_grey_can_be_what_marks_a_class():
    labels = np.arange(20) % 2
    images = [texture((32, 32, 1), i) * (1, 1, 1 - 0.3 * k) for i, k in enumerate(labels)]
    assert RRFDClassifier().fit(images[:10], labels[:10]).score(images[10:], labels[10:]) == 1


@pytest.mark.parametrize(
    ("classes", "unknown_label", "expected"),
    [
        (["a", "unknown", "c"], None, "(unknown)"),
        ([-1, 1, -2], None, -3),
        (["a", "b", "c"], -1, -1),
        ([0, 1, 2], "other", "other"),
    ],
)
def test_a_rejected_image_is_of_no_class_and_counts_as_wrong(classes, unknown_label, expected):
    labels = np.repeat(classes, 8)
    model = RRFDClassifier(reject=0.01, unknown_label=unknown_label).fit(TRAIN[0], labels)
    images = [TRAIN[0][0], TRAIN[0][8], np.eye(48)]
    assert model.predict(images).tolist() == [*classes[:2], expected]
    assert model.score(images, classes) == pytest.approx(2 / 3)
    assert model.score(images, [*classes[:2], expected]) == 1


def test_scoring_labels_of_another_type_is_refused():
    with pytest.raises(ValueError, match="not of the classes' type"):
        RRFDClassifier().fit(*TRAIN).score(TEST[0], np.arange(24) % 3)
