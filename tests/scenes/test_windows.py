import pickle

import numpy as np
import pytest
import reference
from textures import assert_alike, assert_local_key, assert_pooled_key, disc, texture

import rrfd
from rrfd._features import describing
from rrfd._scenes import walk


@pytest.mark.parametrize(("window", "stride"), [(32, 16), (21, 8), (9, 40), (64, 1)])
@pytest.mark.parametrize("tile_side", [2048, 20])
def test_windows_match_their_crops(monkeypatch, window, stride, tile_side):
    monkeypatch.setattr(walk, "TILE_SIDE", tile_side)
    image = texture((70, 90, 3))
    got = rrfd.describe_windows(image, window, stride)
    assert got.grid_shape == ((70 - window) // stride + 1, (90 - window) // stride + 1)
    boxes = [
        np.s_[i * stride : i * stride + window, j * stride : j * stride + window]
        for i, j in np.ndindex(got.grid_shape)
    ]
    assert_alike(got, rrfd.describe([image[box] for box in boxes]))
    values, directions = reference.local_values(image)
    for one, box in list(zip(got, boxes, strict=True))[::5]:
        assert_local_key(one, values[:, *box], directions[:, *box])
    pools = [[*range(0, size, 8), size] for size in image.shape[:2]]
    for i in (0, len(got) // 2, -1):
        assert_pooled_key(got[i], *reference.pooled_key(image, None, pools, boxes[i]))
    for one, box in list(zip(got, boxes, strict=True))[::7]:
        crop = rrfd.describe([image[box]], local=True)
        np.testing.assert_array_equal(one.columns["swatch"], crop.columns["swatch"])


def test_masked_windows():
    image, mask = texture((96, 96)), disc((96, 96), 0.3)
    got = rrfd.describe_windows(np.where(mask, image, np.nan), 24, 24, mask=mask)
    assert not got.counts[0].any()
    assert_alike(got[5], rrfd.describe([image[24:48, 24:48]], masks=[mask[24:48, 24:48]]))
    assert np.isfinite(rrfd.pairwise_distances(got)).all()
    blank = np.isnan(rrfd.RRFDTransformer().transform(got))
    np.testing.assert_array_equal(blank.T, [~got.counts.any(axis=1)] * blank.shape[1])


def test_a_window_must_fit():
    with pytest.raises(rrfd.ImageError, match="too small for window=64"):
        rrfd.describe_windows(np.ones((63, 200)))


def test_vectors_need_no_window_to_be_projected(monkeypatch):
    image, transformer = texture((64, 96, 3)), rrfd.RRFDTransformer()
    complete = pickle.loads(pickle.dumps(rrfd.describe_windows(image, 32, 8)))
    assert type(complete) is rrfd.Descriptors and complete.grid_shape == (5, 9)
    monkeypatch.delattr(describing, "radon_keys")
    vectors = transformer.fit(complete).transform(rrfd.describe_windows(image, 32, 8)[::2])
    np.testing.assert_allclose(vectors, transformer.transform(complete)[::2], atol=1e-6)


def test_keys_that_are_asked_for_later_are_of_the_image_as_it_was(tmp_path):
    image = texture((64, 96, 3))
    expected = rrfd.describe_windows(image, 32, 8, local=False)
    windows = rrfd.describe_windows(image, 32, 8)
    image[:] = 0
    assert_alike(windows[[7, 3]], expected[[7, 3]])
    rrfd.save(windows, tmp_path / "windows.rrfd")
    loaded = rrfd.load(tmp_path / "windows.rrfd")
    assert_alike(loaded, expected)
    assert loaded.nbytes == windows.nbytes
