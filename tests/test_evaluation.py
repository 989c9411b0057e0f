import numpy as np
import pytest
from textures import texture

import rrfd
from rrfd import evaluation
from rrfd.evaluation import DEFAULT, PAPER, Evaluation, random_splits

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
