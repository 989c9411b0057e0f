"""The per-pixel kernels, against the naive reference."""

import numpy as np
import pytest
import reference
from scipy.ndimage import correlate1d, label
from scipy.special import softmax
from textures import disc, texture

from rrfd._io.raster import Raster
from rrfd._scenes import pixel_features, strokes
from rrfd._scenes.brightness import Scaling
from rrfd._scenes.pixel_features import BANDS, Network, PixelFeatures
from rrfd._scenes.walk import Tile

SCALING = Scaling(120, 30)
CASES = [((70, 101, 1), False, False), ((9, 530, 3), False, True), ((75, 66, 5), True, True)]


def scene(shape, masked):
    image, mask = texture(shape, 1, 1.5), disc(shape) if masked else np.ones(shape[:2], bool)
    return Raster.open(image, mask), (image - SCALING.offset) / SCALING.unit, mask


@pytest.mark.parametrize(("shape", "masked", "oriented"), CASES)
def test_features(instruction_set, shape, masked, oriented):
    raster, exposed, mask = scene(shape, masked)
    got = PixelFeatures(shape[2], oriented).at(raster, SCALING, *np.nonzero(mask), 2)
    expected = reference.pixel_features(exposed, mask, 4, oriented)[:, mask].T
    # A root magnifies the rounding of a value that is nearly zero.
    np.testing.assert_allclose(got, expected, atol=5e-3)
    assert np.abs(got - expected).mean() < 1e-5


@pytest.mark.parametrize(("shape", "masked", "oriented"), CASES)
@pytest.mark.parametrize(("level", "classes"), [(BANDS, 2), (0, 3), (1, 9), (4, 5)])
def test_votes(instruction_set, shape, masked, oriented, level, classes):
    raster, exposed, mask = scene(shape, masked)
    features, rng = PixelFeatures(shape[2], oriented, level), np.random.default_rng(0)
    sizes = (features.count, 32), (32, classes), classes
    network = Network(*(rng.standard_normal(size, np.float32) / 5 for size in sizes))
    table = reference.pixel_features(exposed, mask, 4, oriented)[: features.count]
    hidden = np.maximum(np.moveaxis(table, 0, 2) @ network.first, 0)
    expected = softmax(hidden @ network.second + network.bias, axis=2) * mask[..., None]
    taps = np.float32([1, 2, 4, 2, 1])
    for axis in (0, 1):
        expected = correlate1d(expected, taps, axis, mode="constant")
    expected = expected[mask] / expected[mask].sum(axis=1, keepdims=True)

    grid = features.grid(raster)
    whole = grid.working(grid.sites)
    votes = features.probabilities(Tile(grid, grid.sites), SCALING, network, whole, 2)
    shares, winners = (
        pixel_features.kernels.vote(votes, taps, 0, 0, *shape[:2], only) for only in (False, True)
    )
    # Coarser grids are enlarged a step at a time, which rounds their corners a little.
    np.testing.assert_allclose(shares[mask], expected, atol=1e-2 if level > 1 else 1e-3)
    np.testing.assert_array_equal(winners[mask], shares[mask].argmax(axis=1))


def test_features_do_not_depend_on_the_tiles(monkeypatch):
    raster, _, mask = scene((400, 500, 1), True)
    places = [at[::37] for at in np.nonzero(mask)]
    whole = PixelFeatures(1, False).at(raster, SCALING, *places, 1)
    monkeypatch.setattr(pixel_features, "_TILE_SIDE", 96)
    np.testing.assert_allclose(
        PixelFeatures(1, False).at(raster, SCALING, *places, 1), whole, 0, 1e-5
    )


def test_training_follows_adam(instruction_set):
    rng = np.random.default_rng(0)
    table, noise = (rng.standard_normal((rows, 11), np.float32) for rows in (50, 7))
    truth, batches = (
        rng.integers(3, size=50, dtype=np.int32),
        rng.integers(50, size=(6, 8), dtype=np.int32),
    )
    got = [rng.standard_normal(size, np.float32) / 3 for size in ((9, 32), (32, 3))]
    weights = [w.astype(float) for w in got]
    pixel_features.kernels.train_network(table, truth, batches, noise, *got, 0.02, 0.1)

    means, squares = ([0 * w for w in weights] for _ in range(2))
    for step, rows in enumerate(batches):
        x = (table[rows] + noise[(8 * step + np.arange(1, 9)) % 7])[:, :9]
        hidden = np.maximum(x @ weights[0], 0)
        error = (softmax(hidden @ weights[1], axis=1) - np.eye(3)[truth[rows]]) / 8
        slopes = x.T @ (error @ weights[1].T * (hidden > 0)), hidden.T @ error
        rate = (
            0.02 * min(1, 2 - step / 3) * (1 - 0.99 ** (step + 1)) ** 0.5 / (1 - 0.9 ** (step + 1))
        )
        for w, slope, mean, square in zip(weights, slopes, means, squares, strict=True):
            mean += 0.1 * (slope + 0.1 * w - mean)
            square += 0.01 * ((slope + 0.1 * w) ** 2 - square)
            w -= rate * mean / np.sqrt(square)
    for ours, expected in zip(got, weights, strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-3)


@pytest.mark.parametrize("share", [0.001, 0.1, 0.45, 1])
@pytest.mark.parametrize("shape", [(1, 50), (50, 1), (40, 70)])
def test_strokes_are_the_regions_of_touching_pixels(shape, share):
    labelled = np.random.default_rng(0).random(shape) < share
    labelled[-1, -1] = True
    places = np.flatnonzero(labelled)
    expected = label(labelled, np.ones((3, 3)))[0][labelled] - 1
    np.testing.assert_array_equal(strokes._pieces(places, places >= 0, shape), expected)
