"""The Radon keys of an image's thumbnail, which recipe 2's models compare."""

import numpy as np
import pytest
import reference
from textures import assert_same_keys, disc, labelled, texture

import rrfd
from rrfd._features import describing


@pytest.mark.parametrize("shape", [(8, 11), (37, 50, 3), (20, 1100, 3), (64, 48, 5)])
@pytest.mark.parametrize("masked", [False, True])
def test_they_agree_with_the_reference(instruction_set, shape, masked):
    image, mask = texture(shape, grain=2), disc(shape, 0.6) if masked else None
    got = rrfd.describe([image], local=True, masks=[mask])._of_thumbnails()
    assert_same_keys(got, *reference.describe(reference.thumbnail(image, mask), bin_size=1), 1e-4)


def test_models_of_recipe_2_project_no_whole_image(monkeypatch):
    images, labels = labelled(4, (48, 48, 3))
    described = rrfd.describe(images, local=True)
    monkeypatch.delattr(describing, "radon_keys")
    model = rrfd.RRFDClassifier().fit(images, labels)
    np.testing.assert_allclose(model.predict_proba(images), model.predict_proba(described), 0, 1e-6)
    transform = rrfd.RRFDTransformer().fit(images).transform
    np.testing.assert_allclose(transform(images), transform(described), atol=1e-5)
    with pytest.raises(NameError):
        rrfd.RRFDClassifier(recipe=1).fit(images, labels)


def test_they_help_where_colour_tells_classes_apart(data):
    paths, labels = rrfd.datasets.load_folder(data / "kth-tips")
    train, test = next(rrfd.evaluation.random_splits(labels, 5))
    model = rrfd.RRFDClassifier().fit(np.take(paths, train), labels[train])
    assert model.radon_weight_ > 0 and model.score(np.take(paths, test), labels[test]) > 0.96
