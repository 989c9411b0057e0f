import numpy as np
import pytest
from sklearn import metrics
from textures import disc, mosaic, strokes, texture

import rrfd
from rrfd import evaluation
from rrfd._learn.classification_report import calibration, match_labels, report_answers
from rrfd._scenes import walk
from rrfd.evaluation import (
    DEFAULT,
    PAPER,
    Evaluation,
    evaluate_classifier,
    evaluate_segmenter,
    random_splits,
)

LABELS = np.repeat(["a", "b", "c"], 8)
IMAGES = [texture((20, 20, 3), i, 1 + 0.1 * (i // 8)) for i in range(24)]  # hard enough to err


def test_splits_follow_the_protocol():
    rng = np.random.default_rng(0)
    for train, test in random_splits(LABELS, 3, 4):
        expected = [rng.permutation(np.flatnonzero(label == LABELS))[:3] for label in "abc"]
        np.testing.assert_array_equal(train, np.concatenate(expected))
        assert sorted([*train, *test]) == list(range(24))


def test_groups_and_duplicates_stay_on_one_side():
    images = [*IMAGES[:7], IMAGES[0].copy(), *IMAGES[8:23], IMAGES[9].copy()]
    groups = np.arange(24) // 2
    for train, test in Evaluation(images, LABELS, groups).splits(3, 30):
        assert len(train) == 9
        assert not set(groups[train]) & set(groups[test])
        for twins in ({0, 7}, {9, 23}):
            assert not (twins & set(train) and twins & set(test))


def test_a_class_with_nothing_left_to_test_is_named():
    with pytest.raises(ValueError, match="Class 'a' has 8 images in 8 groups"):
        list(random_splits(LABELS, 8))


@pytest.mark.parametrize("size", [2, 5])
@pytest.mark.parametrize("method", [DEFAULT, PAPER])
def test_each_split_gets_the_answers_of_its_own_estimator(monkeypatch, method, size):
    monkeypatch.setattr(evaluation, "_PREDICTED_ROWS", 4)
    shared = Evaluation(IMAGES, LABELS, method=method)
    splits = shared.splits(size, 2)
    for (train, test), codes in zip(splits, shared.predictions(splits), strict=True):
        alone = method.estimator().fit([IMAGES[i] for i in train], LABELS[train])
        np.testing.assert_array_equal(
            shared.classes[codes], alone.predict([IMAGES[i] for i in test])
        )


@pytest.mark.parametrize("method", [DEFAULT, PAPER])
def test_a_duplicate_is_nobodys_nearest_neighbour(method):
    once = Evaluation(IMAGES, LABELS, method=method).nearest_neighbour_accuracy()
    twice = Evaluation(IMAGES * 2, [*LABELS] * 2, method=method).nearest_neighbour_accuracy()
    assert once == twice < 1


def assert_figures_are_scikit_learns(report, truth, predicted):
    options = {"labels": report.classes, "average": None, "zero_division": np.nan}
    expected = metrics.confusion_matrix(truth, predicted, labels=report.classes)
    np.testing.assert_array_equal(report.confusion, expected)
    np.testing.assert_allclose(report.recall, metrics.recall_score(truth, predicted, **options))
    precision = metrics.precision_score(truth, predicted, **options)
    np.testing.assert_allclose(report.precision, precision)
    balanced = metrics.recall_score(truth, predicted, labels=np.unique(truth), average="macro")
    assert report.balanced_accuracy == pytest.approx(balanced)
    assert report.accuracy == np.mean(truth == predicted) < 1


@pytest.mark.parametrize("method", [DEFAULT, PAPER])
def test_a_classifiers_figures(method):
    model = method.estimator().fit(IMAGES[::2], LABELS[::2])
    labels = np.array([*"aaabbbbbbddd"])
    report = evaluate_classifier(model, iter(IMAGES[1::2]), labels)
    assert_figures_are_scikit_learns(report, labels, model.predict(IMAGES[1::2]))
    assert np.isnan(report.probabilities).all() == method.paper
    with pytest.raises(ValueError, match="12 images but 11 labels"):
        evaluate_classifier(model, IMAGES[1::2], labels[1:])

    shared = Evaluation(IMAGES, LABELS, method=method)
    splits = shared.splits(2, 3)
    truth = LABELS[np.concatenate([test for _, test in splits])]
    answers = shared.classes[np.concatenate(shared.predictions(splits))]
    assert_figures_are_scikit_learns(shared.report(splits), truth, answers)


@pytest.mark.parametrize(
    ("classes", "labels", "every", "codes"),
    [
        ([3, 10], ["10", "03", "x", "3.0"], [3, 10, "x"], [1, 0, 2, 0]),
        (["3", "10"], [10, 4], ["3", "10", 4], [1, 2]),
        (["1", "2"], ["01"], ["1", "2", "01"], [2]),
        ([False, True], ["True", "0"], [False, True], [1, 0]),
        (["b\u00e9ton", "z"], ["be\u0301ton"], ["b\u00e9ton", "z"], [0]),
    ],
)
def test_labels_match_classes(classes, labels, every, codes):
    found = match_labels(np.array(classes), np.array(labels))
    assert [part.tolist() for part in found] == [every, codes]


def test_calibration():
    claimed, answers = np.array([0.52, 0.58, 1, 0.9, np.nan]), np.array([0, 1, 0, 0, 1])
    found = calibration(report_answers(np.arange(2), np.arange(5), 0 * answers, answers, claimed))
    np.testing.assert_allclose(found, [[0.5, 0.9], [2, 2], [0.55, 0.95], [0.5, 1]])
    assert found.error == pytest.approx(0.05)


@pytest.mark.parametrize(("unlabelled", "downscale"), [(0, 1), (None, 1), (0, 2)])
def test_a_segmenters_figures_add_up_over_tiles_and_images(monkeypatch, unlabelled, downscale):
    image, truth = mosaic((193, 257))
    model = rrfd.Segmenter(downscale=downscale).fit(image, strokes(truth + 1, 3))
    model.set_params(unlabelled=unlabelled)
    monkeypatch.setattr(walk, "TILE_SIDE", 96)
    labels = np.float32([1, 2, 9])[truth]  # the class 3 is absent, and 9 is unknown
    labels[:100, :100], labels[150:] = np.nan, 0
    masks, blank = [disc(image.shape), None, None], np.full(image.shape, np.nan)
    report = evaluate_segmenter(model, [image] * 3, [labels, labels, blank], masks=masks)
    counted = ~np.isnan(labels) & (labels != unlabelled)
    kept = [counted & masks[0], counted]
    true = np.concatenate([labels[some] for some in kept]).astype(int)
    found = [model.predict_map(image, mask=m)[some] for m, some in zip(masks, kept, strict=False)]
    assert_figures_are_scikit_learns(report, true, every := np.concatenate(found))
    iou = metrics.jaccard_score(true, every, labels=np.unique(true), average="macro")
    assert (report.mean_iou, report.class_images[:3].tolist()) == (pytest.approx(iou), [2, 2, 0])
    np.testing.assert_equal(report.accuracies[1:], [np.mean(found[1] == labels[counted]), np.nan])
    for wrong, message in (
        (blank, "hold no class"),
        (truth + 7, "None of the test labels"),
        (np.arange(image.size).reshape(image.shape), "past the limit"),
    ):
        with pytest.raises(ValueError, match=message):
            evaluate_segmenter(model, image, wrong)


TARGETS = {
    "kth-tips": {5: 98.0, 40: 99.9},
    "kth-tips-grey": {5: 85.0, 40: 99.3},
    "uiuc-half": {5: 94.0, 20: 99.0},
    "neu-steel": {5: 95.0, 30: 99.5},
    "eurosat": {5: 88.5, 50: 96.5},
    "brodatz-rotated": {1: 99.5},
}


@pytest.mark.parametrize(
    ("name", "method", "targets"),
    [
        *((name, DEFAULT, targets) for name, targets in TARGETS.items()),
        ("kth-tips", PAPER, {5: 97.5, 40: 99.5}),
    ],
)
def test_accuracy_on_real_textures(data, name, method, targets):
    paths, labels = rrfd.datasets.load_folder(data / name)
    # The sets' own protocol splits images, not groups of near copies.
    real = Evaluation(paths, labels, np.arange(len(labels)), method)
    for size, target in targets.items():
        assert 100 * real.accuracies(real.splits(size)).mean() >= target
