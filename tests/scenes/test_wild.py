"""A wild pixel spoils only its surroundings."""

import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt
from sklearn.metrics import adjusted_rand_score
from textures import labelled, mosaic, texture

import rrfd
from rrfd._scenes import walk

IMAGE, TRUTH = mosaic((320, 384))
FILLS = [
    (np.float32, 1, np.finfo(np.float32).min),
    (np.float32, 1e-3, -9999),
    (np.uint16, 0.5, 65535),
    (np.float64, 1e-20, 1e20),
    (np.float64, 1, np.finfo(np.float64).max),
]
PLACES = {
    "a pixel that the centre is taken from": np.s_[160, 192],
    "several": ([0, 40, 200, 319], [0, 300, 77, 383]),
    "a line": np.s_[40],
    "a wide stripe": np.s_[:120],
}


@pytest.fixture(scope="module")
def model():
    return rrfd.RRFDClassifier().fit(*labelled(6, (64, 64)))


def vectors(image, **options):
    return rrfd.RRFDTransformer(**options).transform(
        rrfd.describe_windows(image, 32, 32, **options)
    )


@pytest.mark.parametrize(("dtype", "gain", "fill"), FILLS)
@pytest.mark.parametrize("place", PLACES)
def test_what_lies_far_from_a_fill_is_unchanged(model, dtype, gain, fill, place):
    sound = (IMAGE * gain).astype(dtype)
    image = sound.copy()
    image[PLACES[place]] = fill
    distances = distance_transform_edt(image == sound)
    far = distances > 64
    probabilities = model.predict_map(image, 48, output="probabilities")
    assert np.isfinite(probabilities).all()
    assert np.mean(probabilities.argmax(axis=2)[far] == TRUTH[far]) > 0.96
    assert adjusted_rand_score(TRUTH[far], rrfd.segment(image, 3)[far]) > 0.9

    got, clear = vectors(image), distances.reshape(10, 32, 12, 32).min(axis=(1, 3)).ravel() > 26
    assert np.isfinite(got).all()
    np.testing.assert_allclose(got[clear], vectors(sound)[clear], atol=2e-3)


@pytest.mark.parametrize("downscale", [1, 2])
@pytest.mark.parametrize("tile_side", [2048, 64])
def test_fills_of_many_sizes_over_most_of_one_band(monkeypatch, downscale, tile_side):
    monkeypatch.setattr(walk, "TILE_SIDE", tile_side)
    sound = texture((64, 448, 3))
    image = sound.copy()
    image[:, :256, 1], image[5, 260], image[40, 270, 2] = -1.7e308, 1e30, -1e12
    got, expected = (vectors(x, downscale=downscale) for x in (image, sound))
    assert np.isfinite(got).all()
    np.testing.assert_allclose(got[-2:], expected[-2:], atol=2e-3)


def test_a_black_window_beside_a_bright_pixel(model):
    image = np.zeros((128, 128), np.uint8)
    image[70, 70] = 255
    assert np.isfinite(vectors(image)).all()
    assert np.isfinite(model.predict_map(image, 32, output="probabilities")).all()


def test_an_image_out_of_scale_is_still_refused(model):
    with pytest.raises(rrfd.ImageError, match="outside the limits"):
        model.predict_map(IMAGE * 1e100)


def test_spots_everywhere_are_a_texture():
    image = texture((256, 512)) / 30
    image[5::28, 261::28] = 3000
    found = rrfd.segment(image, 2)
    assert adjusted_rand_score((np.indices(image.shape)[1] > 255).ravel(), found.ravel()) > 0.7
