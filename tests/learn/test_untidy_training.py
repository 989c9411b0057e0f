"""Training sets as users really have them: unbalanced, with copies, and with gaps."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage
from sklearn.base import clone
from textures import as_bytes, labelled, texture

import rrfd
from rrfd import RRFDClassifier
from rrfd.evaluation import PAPER, Evaluation

TRAIN, TEST = labelled(6), labelled(8, seed=1)


def overlapping(counts, seed):
    """Three classes whose grains overlap, as descriptors."""
    labels = np.repeat([0, 1, 2], counts)
    grains = np.random.default_rng(seed).normal(1 + 0.35 * labels, 0.1)
    images = [texture((32, 32), 1000 * seed + i, grain) for i, grain in enumerate(grains)]
    return rrfd.describe(images, local=True), labels


# A lone image cannot be held out, so nothing tells how much ground its class should get.
@pytest.mark.parametrize(("few", "slack"), [(1, 0.3), (2, 0.05), (5, 0.05)])
def test_more_images_of_other_classes_cost_a_small_class_nothing(few, slack):
    test, truth = overlapping(60, 0)
    recalls = []
    for seed in range(1, 5):
        described, labels = overlapping([100, few, 100], seed)
        even = np.r_[:few, 100 : 100 + 2 * few]
        for rows in (even, slice(None)):
            answers = RRFDClassifier().fit(described[rows], labels[rows]).predict(test)
            recalls.append(np.bincount(truth, answers == truth) / 60)
    even, uneven = np.reshape(recalls, (-1, 2, 3)).mean(axis=0)
    assert uneven[1] > min(even[1], even.mean()) - slack
    assert uneven.mean() > even.mean() - 0.02


def test_the_held_out_accuracy_weighs_classes_equally():
    images = [texture((24, 24), i, 3 if i < 90 else 0.5) for i in range(110)]
    labels = np.r_[[0] * 90, [1, 2] * 10]  # the small classes cannot be told apart
    assert RRFDClassifier().fit(images, labels).held_out_accuracy_ < 0.8


CHANGES = {
    "mirrored": lambda image: image[:, ::-1],
    "turned": lambda image: ndimage.rotate(image, 20, reshape=False, mode="reflect"),
    "darkened": lambda image: as_bytes(image * 0.15),
    "overexposed": lambda image: as_bytes(image * 1.8),
    "cropped": lambda image: image[2:, :-3],
}


@pytest.mark.parametrize("change", CHANGES)
def test_near_copies_are_held_out_together(change):
    specimens = [as_bytes(texture((96, 96), i, 1.5)) for i in range(24)]
    images = specimens + [CHANGES[change](image) for image in specimens]
    labels = np.arange(48) % 2  # they mean nothing
    model = RRFDClassifier(reject=0.05).fit(images, labels)
    assert model.near_copies_ == 48
    assert model.held_out_accuracy_ < 0.75
    fresh = [as_bytes(texture((96, 96), 99 + i, 1.5)) for i in range(30)]
    assert np.mean(model.predict(fresh) == -1) < 0.4

    evaluation = Evaluation(images, labels)
    for size in (3, 14):
        for train, test in evaluation.splits(size):
            assert len(train) == 2 * size
            assert not set(train % 24) & set(test % 24)


def test_different_specimens_are_not_near_copies():
    y, x = np.indices((48, 48)) - 23.5
    shading = 60 * np.exp(-(x**2 + y**2) / 900) + 20 * np.sin(x / 2)  # the same in all
    images, labels = labelled(30)
    assert RRFDClassifier().fit(images + shading, labels).near_copies_ <= 4


def test_a_class_that_is_one_specimen_is_still_split_and_named():
    images = [*TRAIN[0][:12], *(np.rot90(TRAIN[0][12], k) * (1 - k / 9) for k in range(6))]
    evaluation, model = Evaluation(images, TRAIN[1]), RRFDClassifier().fit(images, TRAIN[1])
    assert evaluation.single_specimen_classes.tolist() == ["medium"]
    assert model.single_specimen_classes_.tolist() == ["medium"]
    assert len(set(evaluation.groups)) == 18
    assert model.held_out_accuracy_ == 1


def test_exposures_of_real_parts_are_found(data):
    """Photographs of one magnetic tile are numbered closely, and rise in exposure."""
    paths = sorted(data.glob("defects/magnetic-tile/t*/*/*"), key=lambda p: int(p.stem[9:]))
    labels = [path.parent.name for path in paths]
    groups = Evaluation(paths, labels).groups
    found = [
        groups[i] == groups[i + 1]
        for i, (a, b) in enumerate(pairwise(paths))
        if int(b.stem[9:]) - int(a.stem[9:]) < 100
        and a.stem < b.stem
        and labels[i] == labels[i + 1]
    ]
    assert len(found) > 30
    assert np.mean(found) > 0.8
    assert len(set(groups)) > 120


def test_the_papers_figure_for_rotated_brodatz_stays(data):
    evaluation = Evaluation(*rrfd.datasets.load_folder(data / "brodatz-rotated"), method=PAPER)
    assert evaluation.single_specimen_classes.size
    assert evaluation.nearest_neighbour_accuracy() == pytest.approx(0.879, abs=1e-3)


def test_a_patient_in_every_class_stays_on_one_side():
    patients = np.arange(18) % 3
    for train, test in Evaluation(*TRAIN, patients).splits(3, 20):
        assert not set(patients[train]) & set(patients[test])
        assert len(train) == 9


def test_a_class_of_one_given_group_is_explained_before_any_image_is_read():
    with pytest.raises(ValueError, match="Class 'b' has 2 images in 1 group"):
        Evaluation(["missing.png"] * 4, list("aabb"), [0, 1, 2, 2])


@pytest.mark.parametrize(
    "labels",
    [
        ["a", "b", float("nan"), "a"],
        ["a", "b", None, "a"],
        np.array(["a", "b", " ", "a"]),
        np.array([0, 1, np.nan, 0]),
        np.ma.array([0, 1, 1, 0], mask=[0, 0, 1, 0]),
        pd.Series(["a", "b", None, "a"], dtype="category"),
        pd.Series([0, 1, None, 0], dtype="Int64"),
    ],
)
def test_a_missing_label_is_refused_by_its_row(labels):
    for fit in (RRFDClassifier().fit, rrfd.paper_classifier().fit, Evaluation):
        with pytest.raises(ValueError, match=r"labels are missing .* in rows \[2\]"):
            fit(["missing.png"] * 4, labels)


@pytest.fixture(scope="module")
def windows():
    """Windows of two textures, of which every second lies outside the mask."""
    mask = np.indices((192, 64))[1] < 32
    parts = [rrfd.describe_windows(texture((192, 64), 0, g), 32, 32, mask=mask) for g in (0.5, 3)]
    return rrfd.concatenate(parts), np.repeat(["fine", "coarse"], 12)


@pytest.mark.parametrize(
    "model", [RRFDClassifier(), rrfd.paper_classifier().set_params(describe__projection="mean")]
)
def test_blank_windows_teach_nothing_and_get_no_class(windows, model):
    described, labels = windows
    expected = clone(model).fit(described[::2], labels[::2]).decision_function(described[::2])
    model.fit(described, np.where(np.arange(24) % 2, None, labels))
    np.testing.assert_array_equal(model.decision_function(described[::2]), expected)
    assert (model.predict(described) == "unknown").tolist() == [False, True] * 12


def test_blank_windows_are_never_neighbours_or_tested(windows, tmp_path):
    described, labels = windows
    rrfd.save(rrfd.TextureIndex().fit(described[:12]).add(described[12:]), tmp_path / "index")
    distances, indices = rrfd.load(tmp_path / "index").kneighbors(described, 12)
    assert np.isnan(distances[1::2]).all() and (indices[1::2] == -1).all()
    assert (np.sort(indices[::2]) == np.arange(0, 24, 2)).all()
    evaluation = Evaluation(described, labels)
    assert evaluation.accuracies(evaluation.splits(2, 3)).min() == 1
    assert evaluation.nearest_neighbour_accuracy() == 1
