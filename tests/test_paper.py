import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks
from textures import texture

import rrfd
from rrfd.paper import OneAgainstOneSVM


@pytest.fixture(scope="module")
def tinted():
    tints = {"blue": (0.5, 0.6, 1), "green": (0.5, 1, 0.6), "red": (1, 0.6, 0.5)}
    labels = np.repeat(list(tints), 6)
    return [
        texture((32, 32 + i % 2, 3), i) * tints[label] for i, label in enumerate(labels)
    ], labels


def test_has_the_papers_settings():
    params = rrfd.paper_classifier().get_params()
    assert (params["describe__projection"], params["describe__angle_step"]) == ("sum", 30)
    assert (params["kernel__illumination"], params["kernel__sigma"]) == ("paper", 55)


def test_clones_pickles_and_cross_validates(tinted):
    images, labels = tinted
    model = pickle.loads(pickle.dumps(clone(rrfd.paper_classifier()).fit(images, labels)))
    np.testing.assert_array_equal(model.predict(images), labels)
    on_images = cross_val_score(model, images, labels, cv=3)
    described = rrfd.describe(images, projection="sum")
    np.testing.assert_array_equal(cross_val_score(model, described, labels, cv=3), on_images)
    assert on_images.mean() > 0.9


def test_grid_search_reaches_every_step(tinted):
    grid = {"kernel__sigma": [55, "median"], "describe__angle_step": [45], "svm__C": [10]}
    search = GridSearchCV(rrfd.paper_classifier(), grid, cv=2, error_score="raise").fit(*tinted)
    assert search.best_score_ > 0.9


def test_descriptors_of_other_settings_are_refused(tinted):
    with pytest.raises(ValueError, match="projection='sum'"):
        rrfd.paper_classifier().fit(rrfd.describe(tinted[0]), tinted[1])


@pytest.mark.parametrize("classes", [2, 5])
def test_the_stored_svm_predicts_as_scikit_learns(classes):
    X, y = make_blobs(200, centers=classes, cluster_std=4, random_state=0)
    expected = SVC(kernel="linear", break_ties=True).fit(X, y).predict(X)
    np.testing.assert_array_equal(OneAgainstOneSVM().fit(X, y).predict(X), expected)


@parametrize_with_checks([OneAgainstOneSVM()])
def test_svm_estimator_checks(estimator, check):
    check(estimator)
