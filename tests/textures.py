"""Seeded synthetic textures for the tests."""

import numpy as np
from PIL import Image
from scipy.ndimage import binary_erosion, gaussian_filter


def texture(shape, seed=0, grain=1.0):
    """Smoothed noise with correlated channels, about 120 ± 30."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=shape)
    if len(shape) == 3:
        noise += 2 * rng.normal(size=(*shape[:2], 1))
    smooth = gaussian_filter(noise, grain, axes=(0, 1))
    return 120 + 30 * smooth / smooth.std()


def as_bytes(image):
    return np.clip(np.rint(image), 0, 255).astype(np.uint8)


def labelled(per_class=6, shape=(48, 48), seed=0):
    """Three classes that differ in grain, with string labels."""
    grains = {"coarse": 3.0, "fine": 0.4, "medium": 1.2}
    labels = np.repeat(list(grains), per_class)
    images = [texture(shape, 1000 * seed + i, grains[label]) for i, label in enumerate(labels)]
    return as_bytes(np.array(images)), labels


def write_folder(folder, images, labels):
    paths = [folder / label / f"{i:03}.png" for i, label in enumerate(labels)]
    for path, image in zip(paths, images, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)
    return paths


def disc(shape, radius=0.45):
    y, x = np.indices(shape[:2]) - (np.array(shape[:2])[:, None, None] - 1) / 2
    return np.hypot(y / shape[0], x / shape[1]) < radius


def assert_same_keys(got, counts, means, covariances, tolerance=1e-5):
    """One image's descriptor against expected keys, relative to their spread."""
    variance = np.abs(covariances).max()
    np.testing.assert_array_equal(got.counts[0], counts)
    np.testing.assert_allclose(got.means[0], means, 1e-6, tolerance * np.sqrt(variance))
    np.testing.assert_allclose(got.covariances[0], covariances, 0, tolerance * variance)


def assert_alike(got, expected, tolerance=1e-5):
    assert len(got) == len(expected)
    for a, b in zip(got, expected, strict=True):
        assert_same_keys(a, b.counts[0], b.means[0], b.covariances[0], tolerance)


def assert_local_key(got, values, directions, tolerance=1e-4, column="local"):
    """One image's local key against the reference's per-pixel values."""
    values, centres = values.reshape(len(values), -1).copy(), got.columns["centres"][0]
    values[np.r_[1, 26 : 25 + len(centres)]] -= centres[:, None]
    products = values @ values.T
    sizes = np.sqrt(np.outer(products.diagonal(), products.diagonal()))
    lower = np.tril_indices(len(values))
    sums = got.columns[column][0] / (2 if column == "sampled" else 1)
    np.testing.assert_allclose(sums[12:] / sizes[lower], (products / sizes)[lower], atol=tolerance)
    totals = directions.reshape(12, -1).sum(axis=1)
    np.testing.assert_allclose(sums[:12], totals, atol=1e-5 * totals.max())


def assert_pooled_key(got, phasors, products, tolerance=2e-4):
    """One image's pooled key against the reference's."""
    sums, lower = got.columns["pooled"][0], np.tril_indices(len(products))
    sizes = np.sqrt(np.outer(products.diagonal(), products.diagonal()))
    np.testing.assert_allclose(sums[32:] / sizes[lower], (products / sizes)[lower], atol=tolerance)
    np.testing.assert_allclose(sums[:32], phasors.view(float), atol=tolerance * products[0, 1])


def mosaic(shape=(192, 256), seed=0):
    """The three grains of `labelled` with curved boundaries, and each pixel's class number."""
    y, x = np.indices(shape)
    truth = (x + 20 * np.sin(y / 25) > 0.37 * shape[1]).astype(int)
    truth[np.hypot(y - 0.5 * shape[0], x - 0.8 * shape[1]) < 0.3 * shape[0]] = 2
    layers = [texture(shape, seed + k, grain) for k, grain in enumerate((3.0, 0.4, 1.2))]
    return as_bytes(np.choose(truth, layers)), truth


def strokes(truth, count, length=30, seed=0):
    """A label image of this many straight strokes in each class. Of no length, they are pixels."""
    rng, labels = np.random.default_rng(seed), np.zeros_like(truth)
    for number in np.unique(truth):
        places = np.argwhere(binary_erosion(truth == number, iterations=8))
        for y, x in rng.choice(places, count):
            box = np.s_[y : y + 1 + length // 10, x : x + 1 + length]
            labels[box] = np.where(truth[box] == number, number, labels[box])
    return labels


FLAWS = ("pinhole", "hairline", "stain", "worn")


def flawed(image, kind):
    """An image of at least 128 pixels a side with a flaw about (60, 70), and that flaw's pixels."""
    y, x = np.indices(image.shape[:2]) - np.array([60, 70])[:, None, None]
    where = {
        "pinhole": np.hypot(y, x) < 2.5,
        "hairline": (y == x // 2) & (np.abs(x) < 35),
        "stain": np.hypot(y, x) < 40,
        "worn": np.hypot(y, x) < 20,
    }[kind]
    result, smooth = image.astype(float), gaussian_filter(image, 2, axes=(0, 1))
    result[where] = (
        smooth[where] if kind == "worn" else result[where] * (0.75 if kind == "stain" else 0.3)
    )
    return as_bytes(result), where
