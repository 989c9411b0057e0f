import numpy as np
import pytest
from textures import as_bytes, assert_alike, texture

import rrfd
from rrfd._features import embedding
from rrfd._features.embedding import Embedding, pool_keys


def vectors(images, **options):
    d = rrfd.describe(images, local=True)
    how = Embedding(d.channels, **options)
    return np.hstack([how.local(d)[0], how.radon(d)])


@pytest.mark.parametrize("size", [2, 7, 19, 40])
def test_the_logarithm_agrees_with_lapack(instruction_set, size):
    rng = np.random.default_rng(size)
    points = rng.normal(1, 1, (21, 60, size)) * np.exp(rng.normal(-1, 1, (21, 1, size)))
    points[0], points[1, :, -1] = 0, points[1, :, -2]  # singular but for the ridge
    points[..., 0] = 1
    moments = points.swapaxes(1, 2) @ points
    rows, columns = np.tril_indices(size)
    got = embedding.kernels.log_vectors(
        np.ascontiguousarray(moments[:, rows, columns]),
        np.arange(size, dtype=np.int64)[None],
        np.ones((21, size)),
        np.zeros((21, size)),
        1e-3,
    )
    values, axes = np.linalg.eigh(moments / 60 + np.diag([0] + [1e-3] * (size - 1)))
    logs = axes * np.log(values)[:, None] @ axes.swapaxes(1, 2)
    expected = logs[:, rows, columns] * np.where(rows == columns, 1, np.sqrt(2))
    np.testing.assert_allclose(got[:, 0], expected, atol=2e-4)


@pytest.mark.parametrize("shape", [(50, 60), (50, 60, 3), (50, 60, 13)])
@pytest.mark.parametrize(
    ("illumination", "gain", "offset"),
    [
        ("gain", 0.3, 0),
        ("gain", 1e30, 0),
        ("gain", 1e-30, 0),
        ("affine", 0.1, 60000),
        ("affine", 7, -900),
    ],
)
def test_vectors_ignore_the_illumination(instruction_set, shape, illumination, gain, offset):
    image = as_bytes(texture(shape))
    same, changed = vectors([image, float(gain) * image + offset], illumination=illumination)
    np.testing.assert_allclose(changed, same, atol=3e-4)


def test_only_none_sees_a_gain_and_only_affine_misses_an_offset():
    image = texture((40, 40, 3))
    same, darker = vectors([image, image / 2], illumination="none")
    assert np.linalg.norm(same - darker) == pytest.approx(np.log(2), 1e-3)
    assert np.linalg.norm(np.subtract(*vectors([image, image + 200]))) > 1


def test_only_oriented_vectors_see_a_quarter_turn():
    image = texture((60, 60, 3), grain=(0.5, 3))
    moved = [image, np.rot90(image), image[::-1]]
    plain = vectors(moved)
    np.testing.assert_allclose(plain[1:], plain[[0, 0]], atol=3e-4)
    assert np.linalg.norm(np.subtract(*vectors(moved[:2], oriented=True))) > 1


def test_grey_embeds_as_three_equal_channels():
    grey = as_bytes(texture((40, 40)))
    promoted, stored_as_colour = vectors([grey, np.dstack([grey] * 3)])
    np.testing.assert_allclose(promoted, stored_as_colour, atol=3e-4)


def test_pooling_gives_the_keys_of_one_bin():
    images = [texture((40, 50, 3), seed) for seed in range(2)]
    assert_alike(pool_keys(rrfd.describe(images)), rrfd.describe(images, bin_size=1))
