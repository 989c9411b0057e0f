"""Parameters are checked before any image is read, and never half applied after ``fit``."""

import inspect
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sklearn.base import clone
from textures import labelled

import rrfd
from rrfd import RRFDClassifier, RRFDTransformer, TextureIndex
from rrfd.evaluation import PAPER, Evaluation

IMAGES, LABELS = labelled(4, (32, 32, 3))
MISSING, PAIR = ["missing.png"] * 2, ["a", "b"]  # reading them would be another error
BAD = {
    "illumination": "bright",
    "oriented": "no",
    "downscale": 0,
    "reject": 5,
    "angle_step": 7,
    "bin_size": 0.3,
    "n_jobs": 0,
    "projection": "max",
    "sigma": -1,
    "n_components": 0,
    "n_neighbors": 0,
    "epsilon": -1,
    "C": 0,
    "window": 2,
    "stride": 0,
    "output": "colours",
    "key": 999,
}
ESTIMATORS = [RRFDClassifier, RRFDTransformer, TextureIndex, rrfd.paper_classifier]


def cases(make):
    return [(make, name) for name in make().get_params() if name.rpartition("__")[2] in BAD]


@pytest.mark.parametrize(("make", "name"), [case for make in ESTIMATORS for case in cases(make)])
def test_an_estimator_checks_before_it_reads(make, name):
    short = name.rpartition("__")[2]
    with pytest.raises(ValueError, match=f"^{short}"):
        make().set_params(**{name: BAD[short]}).fit(MISSING, PAIR)


FUNCTIONS = {
    "describe": partial(rrfd.describe, MISSING),
    "windows": partial(rrfd.describe_windows, MISSING[0]),
    "segment": partial(rrfd.segment, MISSING[0], 2),
    "radon": partial(rrfd.radon, MISSING[0]),
    "distance": partial(rrfd.distance, *MISSING),
    "map": partial(RRFDClassifier().fit(IMAGES, LABELS).predict_map, MISSING[0]),
    "neighbours": partial(TextureIndex().fit(IMAGES).kneighbors, MISSING),
    "evaluation": partial(Evaluation, MISSING, PAIR),
    "key image": partial(rrfd.plot.key_image, MISSING[0], key=0),
}
CALLS = [(f, name) for f in FUNCTIONS for name in inspect.signature(FUNCTIONS[f]).parameters]
FUNCTIONS["regions"] = partial(rrfd.describe_regions, MISSING[0], [[1]])


@pytest.mark.parametrize(
    ("function", "name"), [*(call for call in CALLS if call[1] in BAD), ("regions", "bin_size")]
)
def test_a_function_checks_before_it_reads(function, name):
    with pytest.raises(ValueError, match=f"^{name}"):
        FUNCTIONS[function](**{name: BAD[name]})


def test_labels_and_methods_are_checked_before_reading():
    with pytest.raises(ValueError, match="one of the classes"):
        RRFDClassifier(reject=0.1, unknown_label="a").fit(MISSING, PAIR)
    with pytest.raises(ValueError, match="2 images but 3 groups"):
        Evaluation(MISSING, PAIR, [0, 1, 2])
    with pytest.raises(ValueError, match="sigma"):
        replace(PAPER, sigma=0)


OTHER = {
    "illumination": "none",
    "oriented": True,
    "downscale": 2,
    "angle_step": 45,
    "bin_size": 0.5,
    "projection": "mean",
    "sigma": "median",
}


def answer(estimator):
    if isinstance(estimator, TextureIndex):
        return estimator.kneighbors(IMAGES[:3] // 2 + 9)[0]
    method = getattr(estimator, "decision_function", None) or estimator.transform
    return method(IMAGES[:3] // 2 + 9)


@pytest.mark.parametrize(
    ("make", "name"),
    [case for make in ESTIMATORS for case in cases(make) if case[1].rpartition("__")[2] in OTHER],
)
def test_a_change_waits_for_the_next_fit(tmp_path, make, name):
    estimator = make().fit(IMAGES, LABELS)
    before, parameter = answer(estimator), estimator.get_params()[name]
    estimator.set_params(**{name: OTHER[name.rpartition("__")[2]]})
    rrfd.save(estimator, tmp_path / "saved")
    loaded = rrfd.load(tmp_path / "saved")
    for same in (estimator, loaded):
        np.testing.assert_array_equal(answer(same), before)
    assert loaded.get_params()[name] == parameter
    refitted, fresh = (x.fit(IMAGES, LABELS) for x in (estimator, clone(estimator)))
    np.testing.assert_array_equal(answer(refitted), answer(fresh))


def test_kernel_lfda_keeps_the_kernel_that_it_was_fitted_with():
    points = np.random.default_rng(0).random((8, 2))
    lfda = rrfd.KernelLFDA().fit(points, [0, 1] * 4)
    before = lfda.transform(points)
    np.testing.assert_array_equal(lfda.set_params(kernel="poly", gamma=3).transform(points), before)
