import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score
from textures import disc, labelled, mosaic, texture

import rrfd
from rrfd._scenes import walk

IMAGE, TRUTH = mosaic()


@pytest.fixture(scope="module")
def model():
    return rrfd.RRFDClassifier().fit(*labelled(6, (64, 64)))


@pytest.mark.parametrize(("window", "stride"), [(64, 8), (32, 4), (48, 13), (64, 32), (40, 1)])
def test_boundaries_follow_the_textures(model, window, stride):
    assert np.mean(model.predict_map(IMAGE, window, stride) == model.classes_[TRUTH]) > 0.93


def test_the_outputs_agree(model):
    indices = model.predict_map(IMAGE, output="indices")
    probabilities = model.predict_map(IMAGE, output="probabilities")
    np.testing.assert_array_equal(model.classes_[indices], model.predict_map(IMAGE))
    np.testing.assert_array_equal(probabilities.argmax(axis=2), indices)
    np.testing.assert_allclose(probabilities.sum(axis=2), 1, 1e-5)


def test_tiles_layouts_and_threads_barely_matter(monkeypatch, model, tmp_path):
    whole = model.predict_map(IMAGE)
    np.save(tmp_path / "big.npy", np.asfortranarray(IMAGE.astype(">i4")))
    assert np.mean(model.predict_map(np.load(tmp_path / "big.npy", "r")) == whole) > 0.999
    assert np.mean(model.predict_map(np.dstack([IMAGE] * 3)) == whole) > 0.999
    monkeypatch.setattr(walk, "TILE_SIDE", 80)
    assert np.mean(model.predict_map(IMAGE) == whole) > 0.95
    np.testing.assert_array_equal(rrfd.segment(IMAGE, 3, n_jobs=1), rrfd.segment(IMAGE, 3))


def test_a_patch_the_size_of_a_window_survives(model):
    image = texture((256, 256), 1, 0.4)
    image[100:164, 90:154] = texture((64, 64), 2, 3.0)
    found = model.predict_map(image) == "coarse"
    assert found[116:148, 106:138].all()
    assert found.sum() < 1.5 * 64**2


@pytest.mark.parametrize("shape", [(8, 20), (9, 300), (61, 45)])
def test_images_smaller_than_a_window(model, shape):
    image = texture(shape, 5, 0.4)
    assert (model.predict_map(image) == "fine").all()
    assert rrfd.segment(image, 3).shape == shape


def test_outside_pixels_have_no_effect_and_no_label(model):
    mask = disc(IMAGE.shape)
    for make in (
        lambda x, **k: model.predict_map(x, output="indices", **k),
        lambda x, **k: rrfd.segment(x, 3, **k),
    ):
        got = make(np.where(mask, IMAGE, np.nan), nodata=np.nan)
        np.testing.assert_array_equal(got.mask, ~mask)
        np.testing.assert_array_equal(got, make(IMAGE.astype(float), mask=mask))
        assert adjusted_rand_score(TRUTH[mask], got.compressed()) > 0.8


@pytest.mark.parametrize("downscale", [1, 3])
def test_segment_finds_the_textures(downscale):
    image, truth = (
        np.pad(np.kron(x, np.ones((downscale, downscale), int)), (0, downscale - 1), "edge")
        for x in (IMAGE, TRUTH)
    )
    got = rrfd.segment(image, 3, downscale=downscale)
    assert adjusted_rand_score(truth.ravel(), got.ravel()) > 0.85


@pytest.mark.parametrize("value", [0, 255])
def test_a_flat_image_is_one_texture(model, value):
    flat = np.full((100, 100, 3), value, np.uint8)
    assert not rrfd.segment(flat, 4).any()
    assert np.isfinite(model.predict_map(flat, output="probabilities")).all()
