"""Picking the images to label next."""

import tracemalloc

import numpy as np
import pytest
from textures import as_bytes, labelled, texture

import rrfd
from rrfd._learn.suggesting import most_instructive


@pytest.fixture(scope="module")
def model():
    return rrfd.RRFDClassifier().fit(*labelled(6))


@pytest.fixture(scope="module")
def familiar():
    return list(labelled(15, seed=5)[0])


def stripes(seed):
    return as_bytes(texture((48, 48), seed) / 2 + 60 + 50 * np.sin(np.arange(48)))


def test_new_and_ambiguous_images_come_first_and_no_kind_twice(model, familiar):
    between = as_bytes(texture((48, 48), 77, 1.9))
    pool = [*familiar, *map(stripes, range(10)), *[between] * 10]
    first, second, *rest = model.suggest(pool, 10)
    assert sorted([(first - 45) // 10, (second - 45) // 10]) == [0, 1]
    assert max(rest) < 55 and np.sum(np.greater_equal(rest, 45)) <= 1


def test_training_images_come_last(model, familiar):
    assert model.suggest([*familiar, *labelled(6)[0]], 45).max() < 45


def test_every_form_of_collection_gives_the_same_rows(model, familiar):
    every = model.suggest(familiar, 99)
    assert sorted(every) == list(range(45))
    for given in (iter(familiar), np.array(familiar), rrfd.describe(familiar, local=True)):
        np.testing.assert_array_equal(model.suggest(given, 7), every[:7])
    assert model.suggest([], 3).shape == (0,)


def test_grey_images_among_colour_ones():
    images, labels = labelled(6, (48, 48, 3))
    pool = [*labelled(3, (48, 48, 3), seed=5)[0], stripes(0), *labelled(3, seed=6)[0]]
    assert 9 in rrfd.RRFDClassifier().fit(images, labels).suggest(pool, 3)


def test_windows_outside_their_mask_are_never_picked(model):
    mask = np.arange(192) >= np.full((48, 1), 96)
    windows = rrfd.describe_windows(texture((48, 192)), 48, 48, local=True, mask=mask)
    assert sorted(model.suggest(windows, 4)) == [2, 3]


@pytest.mark.parametrize("n", [0, 2.5, "3", 10_001])
def test_bad_counts_are_refused_before_reading(model, n):
    with pytest.raises(ValueError, match="n is"):
        model.suggest(["missing.png"] * 20_000, n)


def test_a_common_kind_does_not_crowd_the_rest_out_of_a_long_stream():
    rng, rare = np.random.default_rng(0), [5, 40_000, 99_999]

    def chunks():
        for start in range(0, 100_000, 100):
            rows = np.column_stack([np.full((100, 2), [9, 1]), rng.normal(0, 1e-3, (100, 50))])
            for kind, row in enumerate(rare):
                if 0 <= row - start < 100:
                    rows[row - start, [0, 2 + kind]] = 1
            yield rows

    tracemalloc.start()
    picks = most_instructive(chunks(), 4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sorted(picks[1:]) == rare
    assert peak < 100_000 * 52  # a quarter of the stream, in single precision
