import numpy as np
import pytest
import reference
from PIL import Image
from textures import as_bytes, texture

import rrfd
from rrfd._core import kernels
from rrfd._features.settings import Settings
from rrfd._radon import divergence


@pytest.fixture(scope="module")
def d():
    return rrfd.describe([texture((40, 40, 3), i, 0.5 + i % 4) * (1 + i % 3) for i in range(21)])


def keys_of(d, i):
    return d.counts[i], d.means[i], d.covariances[i]


@pytest.mark.parametrize("mode", kernels.ILLUMINATIONS)
def test_a_matrix_against_itself_is_symmetric(instruction_set, d, mode):
    among = rrfd.pairwise_distances(d, illumination=mode)
    assert among.dtype == np.float64
    np.testing.assert_array_equal(among, among.T)
    assert not among.diagonal().any()
    assert (among[~np.eye(len(d), dtype=bool)] > 0).all()
    np.testing.assert_allclose(rrfd.pairwise_distances(d, d[:], mode), among, 1e-7, 1e-7)


@pytest.mark.parametrize("mode", kernels.ILLUMINATIONS)
def test_tiles_blocks_and_threads_change_nothing(monkeypatch, d, mode):
    expected = rrfd.pairwise_distances(d, illumination=mode)
    monkeypatch.setattr(divergence, "_TILE", 3)
    monkeypatch.setattr(divergence, "_BLOCK_BYTES", 1)
    one, two = (rrfd.pairwise_distances(d, None, mode, n_jobs) for n_jobs in (1, 2))
    np.testing.assert_array_equal(one, two)
    np.testing.assert_array_equal(one, one.T)
    np.testing.assert_allclose(one, expected, 1e-7)
    np.testing.assert_allclose(rrfd.pairwise_distances(d[:9], d[9:], mode), expected[:9, 9:], 1e-7)


@pytest.mark.parametrize("shape", [(64, 64), (64, 64, 3), (12, 9, 3)])
@pytest.mark.parametrize(
    ("mode", "gain", "offset"),
    [
        ("gain", 0.1, 0),
        ("gain", 1e30, 0),
        ("paper", 1e-30, 0),
        ("affine", 3, -500),
        ("affine", 0.01, 60000),
    ],
)
def test_exact_invariances(instruction_set, shape, mode, gain, offset):
    x, y = texture(shape, 1), texture(shape, 2, 2.0)
    apart = rrfd.distance(x, y, mode)
    assert rrfd.distance(gain * x + offset, y, mode) == pytest.approx(apart, 1e-4)
    assert rrfd.distance(gain * x + offset, x, mode) < 1e-6 * apart
    assert rrfd.distance(gain * x + offset, x, "none") > 1


def random_keys(rng, count, size):
    """Gaussians whose means and spreads ask for very different gains, so f has several dips."""
    roots = rng.normal(size=(count, 2, size, size))
    covariances = roots @ roots.swapaxes(2, 3) * np.exp(rng.normal(size=(count, 2, 1, 1)))
    means = rng.normal(1, 0.3, (count, 2, size)) * np.exp(rng.normal(1, 2, (count, 1, 1)))
    means *= rng.choice([1, 1, 1, -1], (count, 1, 1))
    rows, columns = np.tril_indices(size)
    packed = np.concatenate([means, covariances[..., rows, columns]], axis=2).swapaxes(1, 2)
    storage = {"counts": np.full((count, 2), 99), "gaussians": packed, "depths": np.zeros(count)}
    return rrfd.Descriptors(Settings(bin_size=1), size // 2, storage)


@pytest.mark.parametrize("mode", ["gain", "affine", "paper"])
@pytest.mark.parametrize("size", [2, 6])
def test_the_minimum_matches_a_brute_force_search(mode, size):
    d = random_keys(np.random.default_rng(size), 12, size)
    got = rrfd.pairwise_distances(d, illumination=mode)
    for i, j in zip(*np.triu_indices(len(d), 1), strict=True):
        expected = reference.distance(keys_of(d, i), keys_of(d, j), mode)
        assert got[i, j] == pytest.approx(expected, 1e-6)


def test_the_deeper_of_two_dips_wins():
    d = random_keys(np.random.default_rng(0), 2, 2)
    d.columns["gaussians"][:] = np.array([[30, 30, 1, 0, 1], [30, 0, 1, 0, 900]])[..., None]
    d.columns["gaussians"][0, :, 1] = [1, 3000, 0.01, 0, 1e4]
    x, y = keys_of(d, 0), keys_of(d, 1)
    assert rrfd.pairwise_distances(d)[0, 1] == pytest.approx(reference.distance(x, y), 1e-8)


@pytest.mark.parametrize("mode", kernels.ILLUMINATIONS)
def test_faint_texture_on_a_large_offset(mode):
    images = [np.dstack([60000 + (texture((64, 64), i) - 120) / 10] * 3) for i in range(2)]
    expected = reference.distance(*map(reference.describe, images), mode)
    assert rrfd.distance(*images, mode) == pytest.approx(expected, 1e-3)


def test_8_bit_files_meet_16_bit_files_on_one_scale():
    image = as_bytes(texture((32, 32)))
    deep = image.astype(np.uint16) * 257
    assert rrfd.distance(Image.fromarray(image), Image.fromarray(deep), "none") < 1e-6
    assert rrfd.distance(image, image.astype(np.uint16), "none") < 1e-6


def test_errors_name_the_fix(d):
    with pytest.raises(ValueError, match="'none', 'gain', 'affine', 'paper'"):
        rrfd.pairwise_distances(d, illumination="bright")
    with pytest.raises(TypeError, match=r"rrfd\.describe"):
        rrfd.pairwise_distances(np.ones((2, 8, 8)))
    with pytest.raises(rrfd.ImageError, match="image_b is 5 × 200 pixels"):
        rrfd.distance(np.ones((8, 8)), np.ones((5, 200)))
    assert rrfd.pairwise_distances(d[:0], d).shape == (0, 21)
