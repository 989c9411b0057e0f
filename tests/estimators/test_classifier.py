import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from adapters import RowClassifier
from PIL import Image
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_score, cross_validate
from sklearn.utils.estimator_checks import parametrize_with_checks
from textures import as_bytes, disc, labelled, texture

import rrfd
from rrfd import RRFDClassifier
from rrfd._learn import model_selection, training

TRAIN, TEST = labelled(6), labelled(8, seed=1)


@parametrize_with_checks([RowClassifier()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def fitted():
    return RRFDClassifier().fit(*TRAIN)


def test_predicts_and_exposes_its_choices(fitted):
    probabilities = fitted.predict_proba(TEST[0])
    np.testing.assert_array_equal(fitted.predict(TEST[0]), TEST[1])
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(fitted.classes_[probabilities.argmax(axis=1)], TEST[1])
    assert (fitted.radon_weight_, fitted.shrinkage_) in model_selection._CHOICES
    assert fitted.held_out_accuracy_ == 1


def test_descriptors_iterators_pickles_and_threads_give_the_same_model(fitted):
    expected = fitted.decision_function(TEST[0])
    described = rrfd.describe(TRAIN[0], local=True)
    for other in (
        RRFDClassifier().fit(described, TRAIN[1]),
        RRFDClassifier(n_jobs=1).fit(iter(TRAIN[0]), pd.Series(TRAIN[1])),
        pickle.loads(pickle.dumps(fitted)),
    ):
        np.testing.assert_array_equal(other.decision_function(TEST[0]), expected)
    assert cross_val_score(clone(fitted), described, TRAIN[1], cv=3).min() == 1


def test_descriptors_that_lack_something_are_refused(fitted):
    with pytest.raises(ValueError, match="local=True"):
        fitted.predict(rrfd.describe(TEST[0]))
    with pytest.raises(ValueError, match="angle_step=30"):
        fitted.predict(rrfd.describe(TEST[0], 45, local=True))
    with pytest.raises(ValueError, match="channels"):
        fitted.predict([texture((20, 20, 4))])


@pytest.mark.parametrize("rows", [[0, 6, 12], [0, 6], [0, 1, 2, 3, 4, 5, 6, 12, 13]])
def test_one_image_a_class_two_classes_and_unbalanced_classes(rows):
    small = RRFDClassifier().fit(TRAIN[0][rows], TRAIN[1][rows])
    known = np.isin(TEST[1], small.classes_)
    assert small.score(TEST[0][known], TEST[1][known]) == 1
    assert small.decision_function(TEST[0]).ndim == (1 if len(rows) == 2 else 2)


def test_two_hundred_classes():
    tints = np.random.default_rng(0).uniform(0.2, 1, (200, 3))
    labels = np.tile(np.arange(200), 3)
    images = [texture((32, 32, 1), i, 0.5 + k % 3) * tints[k] for i, k in enumerate(labels)]
    assert RRFDClassifier().fit(images[:400], labels[:400]).score(images[400:], labels[400:]) > 0.9


def test_more_images_than_landmarks(monkeypatch):
    for module in (model_selection, training):
        monkeypatch.setattr(module, "LANDMARKS", 9)
    monkeypatch.setattr(training, "ANCHORS", 4)
    fitted = RRFDClassifier().fit(*labelled(15))
    assert len(fitted._model.discriminant.factor) <= 13
    assert fitted.score(*TEST) == 1


def test_groups_and_duplicates_do_not_vouch_for_each_other():
    specimens = np.array([texture((32, 32), i) for i in range(24)])
    labels, groups = np.arange(24).repeat(3) % 2, np.arange(24).repeat(3)  # labels mean nothing
    copies = specimens.repeat(3, axis=0)
    shots = copies + np.random.default_rng(0).normal(0, 0.3, copies.shape)
    assert RRFDClassifier().fit(shots, labels, np.arange(72)).held_out_accuracy_ > 0.95
    assert RRFDClassifier().fit(shots, labels).held_out_accuracy_ < 0.75
    assert RRFDClassifier().fit(shots, labels, groups).held_out_accuracy_ < 0.75
    assert RRFDClassifier().fit(copies, labels).held_out_accuracy_ < 0.75


@pytest.mark.parametrize("groups", [np.zeros(18), np.arange(18) // 6])
def test_groups_that_leave_nothing_to_hold_out(groups):
    fitted = RRFDClassifier().fit(*TRAIN, groups)
    assert np.isnan(fitted.held_out_accuracy_)
    assert fitted.score(*TEST) == 1


def test_probabilities_are_calibrated_where_classes_overlap():
    def overlapping(count, seed):
        labels = np.arange(count) % 2
        grains = np.random.default_rng(seed).normal(1.2 + 0.25 * labels, 0.15)
        return [texture((24, 24), seed + i, grain) for i, grain in enumerate(grains)], labels

    fitted, (images, labels) = RRFDClassifier().fit(*overlapping(120, 0)), overlapping(400, 1000)
    confidence = fitted.predict_proba(images).max(axis=1).mean()
    assert 0.6 < fitted.score(images, labels) < 0.9
    assert confidence == pytest.approx(fitted.score(images, labels), abs=0.07)


def test_a_held_out_class_is_novel_and_rejected():
    images, labels = labelled(20)
    fitted = RRFDClassifier(reject=0.05).fit(images[:40], labels[:40])
    strange = TEST[1] == "medium"
    assert roc_auc_score(strange, fitted.novelty_score(TEST[0])) > 0.95
    assert (fitted.predict(TEST[0][strange]) == "unknown").all()
    familiar = labelled(60, seed=2)[0][:120]
    assert np.mean(fitted.predict(familiar) == "unknown") < 0.2
    assert fitted.set_params(unknown_label=-1).predict(TEST[0])[-1] == -1
    with pytest.raises(ValueError, match="can be held out"):
        RRFDClassifier(reject=0.05).fit(images[::20], labels[::20])


@pytest.mark.parametrize(
    ("options", "change"),
    [({"oriented": True}, np.rot90), ({"illumination": "none"}, lambda image: image / 2)],
)
def test_options_that_keep_what_the_default_ignores(options, change):
    plain = [texture((40, 40), i, (0.6, 2)) for i in range(40)]
    images, labels = plain[:20] + [change(image) for image in plain[20:]], np.repeat([0, 1], 20)
    assert (
        RRFDClassifier(**options).fit(images[::2], labels[::2]).score(images[1::2], labels[1::2])
        == 1
    )
    blind = RRFDClassifier().fit(images[::2], labels[::2])
    np.testing.assert_allclose(*blind.predict_proba([plain[1], change(plain[1])]), atol=0.01)


def test_affine_ignores_an_offset():
    fitted = RRFDClassifier(illumination="affine").fit(*TRAIN)
    moved = fitted.predict_proba(0.1 * TEST[0] + 5000)
    np.testing.assert_allclose(moved, fitted.predict_proba(TEST[0]), atol=1e-3)


def test_16_bit_files_meet_a_model_of_8_bit_files():
    fitted = RRFDClassifier(illumination="none").fit(map(Image.fromarray, TRAIN[0]), TRAIN[1])
    deep = [Image.fromarray(image * np.uint16(257)) for image in TEST[0]]
    np.testing.assert_allclose(fitted.predict_proba(deep), fitted.predict_proba(TEST[0]), atol=1e-3)


def test_grey_stored_as_colour_makes_and_meets_the_same_model(fitted):
    train, test = (images[..., None].repeat(3, axis=3) for images in (TRAIN[0], TEST[0]))
    expected = fitted.predict_proba(TEST[0])
    np.testing.assert_allclose(fitted.predict_proba(test), expected, atol=1e-4)
    np.testing.assert_allclose(
        RRFDClassifier().fit(train, TRAIN[1]).predict_proba(test), expected, atol=1e-4
    )


def test_masks_travel_as_masked_arrays(fitted):
    outside = np.broadcast_to(~disc((48, 48)), TEST[0].shape)
    pasted = np.where(outside, as_bytes(3 * texture((48, 48), 9, 0.1) - 240), TEST[0])
    assert fitted.score(np.ma.array(pasted, mask=outside), TEST[1]) > 0.9
    assert fitted.score(pasted, TEST[1]) < 0.8


def test_downscale_is_a_working_scale(fitted):
    def enlarged(images):
        return images.repeat(3, axis=1).repeat(3, axis=2)

    large = RRFDClassifier(downscale=3).fit(enlarged(TRAIN[0]), TRAIN[1])
    np.testing.assert_allclose(
        large.predict_proba(enlarged(TEST[0])), fitted.predict_proba(TEST[0]), atol=1e-4
    )


def test_bad_labels_are_named():
    with pytest.raises(ValueError, match="18 images but 17 labels"):
        RRFDClassifier().fit(TRAIN[0], TRAIN[1][1:])
    with pytest.raises(ValueError, match="1 class"):
        RRFDClassifier().fit(TRAIN[0], ["a"] * 18)


def test_one_16_bit_training_file_leaves_the_scale_of_arrays_alone():
    files = [Image.fromarray(TRAIN[0][0] * np.uint16(257)), *map(Image.fromarray, TRAIN[0][1:])]
    mixed, clean = (RRFDClassifier(illumination="none").fit(x, TRAIN[1]) for x in (files, TRAIN[0]))
    np.testing.assert_allclose(
        mixed.predict_proba(TEST[0]), clean.predict_proba(TEST[0]), atol=1e-3
    )


def test_nullable_integers_stay_integers_and_missing_groups_are_named():
    labels = pd.Series(np.arange(18) // 6, dtype="Int64")
    assert RRFDClassifier().fit(TRAIN[0], labels).classes_.dtype.kind == "i"
    with pytest.raises(ValueError, match="groups are missing"):
        RRFDClassifier().fit(*TRAIN, [None, *"a" * 17])
    with pytest.raises(rrfd.ImageError, match="descriptors, not pixels"):
        rrfd.describe(rrfd.describe(TRAIN[0]))


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_fit_under_cross_validation(routing):
    groups = np.arange(18) % 3
    given = {} if routing else {"groups": groups}
    with sklearn.config_context(enable_metadata_routing=routing):
        fits = cross_validate(
            RRFDClassifier(),
            *TRAIN,
            cv=GroupKFold(3),
            params={"groups": groups},
            return_estimator=True,
            return_indices=True,
            **given,
        )
    for model, rows in zip(fits["estimator"], fits["indices"]["train"], strict=True):
        alone = RRFDClassifier().fit(TRAIN[0][rows], TRAIN[1][rows], groups[rows])
        np.testing.assert_array_equal(model.predict_proba(TEST[0]), alone.predict_proba(TEST[0]))


def test_every_estimator_works_when_scikit_learn_is_set_to_pandas_output():
    with sklearn.config_context(transform_output="pandas"):
        assert rrfd.TextureIndex().fit(*TRAIN).kneighbors(TRAIN[0][3:4], 1)[1][0, 0] == 3
        for model in (RRFDClassifier(), rrfd.paper_classifier().set_output(transform="default")):
            assert model.fit(*TRAIN).predict(TEST[0]).shape == (24,)
