"""Finding wrong labels."""

import numpy as np
import pytest
from textures import as_bytes, labelled, texture

import rrfd
from rrfd.evaluation import audit


@pytest.fixture(scope="module")
def collection():
    images, labels = labelled(12)
    return list(images), labels


def changed(labels, **rows):
    labels = labels.astype(object)
    for label, row in rows.items():
        labels[row] = label
    return labels


def test_wrong_labels_come_first_with_their_true_class(collection):
    images, labels = collection
    found = audit(images, changed(labels, fine=[2, 30], coarse=15))
    assert sorted(found.rows) == list(range(len(images)))
    assert sorted(found.rows[:3]) == [2, 15, 30]
    assert found.likelier.tolist() == labels[found.rows].tolist()
    assert np.all(np.diff(found.doubts) <= 0) and found.doubts[2] > 0.5 > found.doubts[3]
    assert found.conflicts.shape == (0, 2)


def test_the_result_depends_on_neither_threads_nor_the_form_of_the_images(collection):
    images, labels = collection[0], changed(collection[1], fine=2)
    expected = audit(images, labels, n_jobs=1)
    for given in (iter(images), rrfd.describe(images, local=True)):
        np.testing.assert_array_equal(audit(given, labels, n_jobs=2).rows, expected.rows)


@pytest.mark.parametrize("options", [{}, {"oriented": True}, {"illumination": "none"}])
def test_copies_with_different_labels_are_listed(collection, options):
    images, labels = collection
    copies = [images[0], np.rot90(images[13]), 0.7 * images[25][::-1], images[1][:, ::-1]]
    found = audit(images + copies, [*labels, "fine", "medium", "coarse", labels[1]], **options)
    assert found.conflicts.tolist() == [[0, 36], [13, 37], [25, 38]]
    assert sorted(found.rows[:3]) == [36, 37, 38]


def test_many_copies_of_a_wrong_label_do_not_vouch_for_one_another(collection):
    images, labels = collection
    found = audit(images + [images[0]] * 20, [*changed(labels, fine=0), *["fine"] * 20])
    assert sorted(found.rows[:21]) == [0, *range(36, 56)]


def test_a_mislabelled_specimen_is_found_by_its_group(collection):
    images, labels = collection
    sheet = texture((48, 48 * 6), 99, 3.0) + 25 * np.sin(np.arange(48 * 6) / 2)
    found = audit(
        images + np.split(as_bytes(sheet), 6, axis=1),
        [*labels, *["fine"] * 6],
        [*range(36), *[99] * 6],
    )
    assert sorted(found.rows[:6]) == list(range(36, 42))


def test_classes_of_one_specimen_are_still_checked(collection):
    images, labels = collection
    assert audit(images, changed(labels, fine=2), groups=labels).rows[0] == 2


def test_a_mistyped_label_is_doubted(collection):
    images, labels = collection
    found = audit(images, changed(labels, fien=14))
    assert (found.rows[0], found.likelier[0]) == (14, "fine")


def test_small_collections(collection):
    images, labels = collection
    assert np.isfinite(audit([images[i] for i in (0, 1, 12)], labels[[0, 1, 12]]).doubts).all()
    with pytest.raises(ValueError, match="Each class has one image"):
        audit(images[::12], labels[::12])
    with pytest.raises(ValueError, match="36 images but 35 labels"):
        audit(images, labels[1:])
    with pytest.raises(ValueError, match="local=True"):
        audit(rrfd.describe(images), labels)


@pytest.mark.parametrize("name", ["kth-tips", "uiuc-half", "neu-steel", "eurosat"])
def test_a_tenth_of_real_labels_changed(data, name):
    paths, labels = rrfd.datasets.load_folder(data / name)
    (classes, codes), rng = np.unique(labels, return_inverse=True), np.random.default_rng(0)
    wrong = rng.permutation(len(codes))[: len(codes) // 10]
    codes[wrong] += rng.integers(1, len(classes), len(wrong))
    assert np.isin(wrong, audit(paths, codes % len(classes)).rows[: len(wrong)]).mean() >= 0.9
