"""The default window of a map follows the training images."""

from pathlib import Path

import numpy as np
import pytest
from textures import labelled, mosaic

import rrfd

IMAGE, TRUTH = mosaic()


@pytest.mark.parametrize(
    ("shape", "downscale", "window"),
    [((8, 8), 1, 8), ((24, 24), 1, 24), ((16, 64), 1, 32), ((96, 96), 1, 64), ((96, 96), 3, 32)],
)
def test_it_is_the_side_of_the_images_or_their_descriptors(shape, downscale, window):
    images, labels = labelled(3, shape)
    for given in (images, rrfd.describe(images, local=True, downscale=downscale)):
        assert rrfd.RRFDClassifier(downscale=downscale).fit(given, labels).window_ == window


def test_it_counts_inside_pixels_and_ignores_an_odd_image():
    images, labels = labelled(3, (80, 80))
    outside = np.ones((80, 80), bool)
    outside[:10, :20] = outside[-10:, -20:] = False
    masked = [images[0], *(np.ma.array(image, mask=outside) for image in images[1:])]
    assert rrfd.RRFDClassifier().fit(masked, labels).window_ == 20


def test_a_model_of_a_scenes_windows_maps_with_the_same_windows():
    windows = rrfd.describe_windows(IMAGE, 16, 16)
    model = rrfd.RRFDClassifier().fit(windows, TRUTH[8::16, 8::16].ravel())
    assert model.window_ == 16
    assert not model._model.footprint.cut_out
    assert np.mean(model.predict_map(mosaic(seed=5)[0]) == TRUTH) > 0.9


def test_it_is_used_and_saved(tmp_path):
    model = rrfd.RRFDClassifier().fit(*labelled(6, (24, 24)))
    rrfd.save(model, tmp_path / "model")
    got = rrfd.load(tmp_path / "model").predict_map(IMAGE, output="probabilities")
    np.testing.assert_array_equal(got, model.predict_map(IMAGE, 24, output="probabilities"))


def test_a_released_model_keeps_64():
    saved = Path(__file__).parents[1] / "saved" / "0.1.0" / "rgb" / "classifier.rrfd"
    assert rrfd.load(saved).window_ == 64
