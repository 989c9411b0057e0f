"""A new recipe changes new results, and nothing that exists."""

import json
from dataclasses import replace
from pathlib import Path

import frozen
import numpy as np
import pytest
from textures import labelled

import rrfd
from rrfd._core import kernels
from rrfd._features.recipes import RECIPES, latest_recipe

RELEASE = Path(frozen.__file__).with_name("saved") / "0.1.0" / "rgb"
IMAGES, LABELS = labelled(4, (24, 24, 3))


@pytest.fixture
def add_recipe(monkeypatch):
    def add(**changes):
        recipe = replace(latest_recipe(), number=max(RECIPES) + 1, **changes)
        monkeypatch.setitem(RECIPES, recipe.number, recipe)
        return recipe

    return add


@pytest.mark.parametrize("kind", frozen.KINDS)
def test_old_files_keep_their_recipe_and_their_answers(add_recipe, tmp_path, kind):
    queries = np.load(RELEASE / "answers.npz")["pixels"][12:]
    before = frozen.answers("rgb", kind, rrfd.load(RELEASE / f"{kind}.rrfd"), queries)
    add_recipe(colour_weight=2, ridge=0.01)
    rrfd.save(rrfd.load(RELEASE / f"{kind}.rrfd"), tmp_path / "again")
    after = frozen.answers("rgb", kind, rrfd.load(tmp_path / "again"), queries)
    np.testing.assert_equal(after, before)


def test_new_models_take_the_new_recipe_and_descriptors_bring_their_own(add_recipe, tmp_path):
    old = rrfd.describe(IMAGES, local=True)
    old_model = rrfd.RRFDClassifier().fit(old, LABELS)
    expected = old_model.decision_function(IMAGES)
    recipe = add_recipe(colour_weight=2)

    new = rrfd.describe(IMAGES, local=True)
    assert new.settings.recipe == recipe
    np.testing.assert_array_equal(old_model.decision_function(new), expected)
    refitted = rrfd.RRFDClassifier().fit(old, LABELS)
    np.testing.assert_array_equal(refitted.decision_function(IMAGES), expected)

    rrfd.save(rrfd.RRFDClassifier().fit(IMAGES, LABELS), tmp_path / "new")
    assert json.loads(np.load(tmp_path / "new")["header"].tobytes())["recipe"] == recipe.number
    assert not np.allclose(rrfd.load(tmp_path / "new").decision_function(IMAGES), expected, 1e-3)


def test_descriptors_that_lack_a_statistic_are_refused():
    model = rrfd.RRFDClassifier().fit(IMAGES, LABELS)
    poorer = rrfd.describe(IMAGES, local=True, recipe=1)
    with pytest.raises(ValueError, match="lack statistics"):
        model.predict(poorer)


@pytest.mark.parametrize("channels", [1, 2, 3, 4, 16])
def test_the_kernels_name_each_value_that_they_sum(channels):
    count = len(set(kernels.value_names(channels)))
    sums = rrfd.describe(np.ones((1, 8, 8, channels)), local=True).columns["local"]
    assert sums.shape[1] == kernels.DIRECTIONS + count * (count + 1) // 2


def test_recipe_1_takes_files_of_12_bits_for_files_of_16_as_its_models_were_fitted():
    assert RECIPES[1].depth_gains([8, 12, 16], 16).tolist() == [257, 1, 1]
    assert RECIPES[2].depth_gains([12], 16) == 65535 / 4095


@pytest.mark.parametrize("case", frozen.CASES)
def test_recipe_1_gives_the_vectors_of_its_release(case):
    stored = np.load(RELEASE.parent / case / "answers.npz")
    images, options = frozen.as_images(case, stored["pixels"]), frozen.CASES[case][1]
    vectors = rrfd.RRFDTransformer(**options, recipe=1).fit(images[:12]).transform(images[12:])
    np.testing.assert_allclose(vectors, stored["transformer vectors"], 1e-3, 5e-4)


@pytest.mark.parametrize("kind", ["classifier", "transformer", "index"])
def test_released_models_accept_new_descriptors(kind):
    model = rrfd.load(RELEASE / f"{kind}.rrfd")
    images = np.load(RELEASE / "answers.npz")["pixels"][12:]
    ask = {"classifier": "predict_proba", "transformer": "transform", "index": "kneighbors"}[kind]
    arguments = [3] * (kind == "index")
    got, expected = (
        getattr(model, ask)(given, *arguments)
        for given in (rrfd.describe(images, bin_size=0.5, local=True), images)
    )
    np.testing.assert_allclose(got, expected, atol=1e-3)


@pytest.mark.parametrize("make", [rrfd.RRFDClassifier, rrfd.TextureIndex, rrfd.paper_classifier])
def test_a_saved_model_holds_no_pixels(tmp_path, make):
    rrfd.save(make().fit(IMAGES, LABELS), tmp_path / "model")
    assert not [
        name for name in np.load(tmp_path / "model") if "swatch" in name or "sketch" in name
    ]
