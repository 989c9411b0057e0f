"""Images for the benchmarks: cut from scikit-image's photographs, or read from the real sets."""

import os
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

import rrfd
from rrfd._io.sources import source
from rrfd._learn.splits import Split
from rrfd.demo import photographs
from rrfd.evaluation import random_splits

RESULTS = Path(__file__).with_name("results")
# The sizes at which each set is trained, in images a class.
SETS = {
    "kth-tips": (5, 40),
    "kth-tips-grey": (5, 40),
    "uiuc-half": (5, 20),
    "neu-steel": (5, 30),
    "eurosat": (5, 50),
    "ucmerced": (5, 20),
    "colorectal": (5, 40),
    "brodatz-rotated": (1,),
}
_SIDES = {"kth-tips": 200, "kth-tips-grey": 200, "ucmerced": 240}


def sized(usual, full):
    """The size of a slow case. RRFD_FULL_SCALE=1 asks for the full one."""
    return full if os.environ.get("RRFD_FULL_SCALE") == "1" else usual


@cache
def _sheets():
    return np.array(list(photographs().values()))


def textures(count, height, width=None, channels=3, dtype=np.uint8, classes=3, seed=0):
    """Tinted crops with a little colour noise. Image i is of class i % classes."""
    rng = np.random.default_rng(seed)
    tints = np.random.default_rng(0).uniform(0.5, 0.95, (classes, channels)).astype(np.float32)
    images = np.empty((count, height, width or height, channels), dtype)
    for i, image in enumerate(images):
        rows, columns = ((rng.integers(512) + np.arange(side)) % 512 for side in image.shape[:2])
        crop = _sheets()[i % classes % 3][rows][:, columns, None] * tints[i % classes]
        image[:] = crop + rng.integers(0, 8, image.shape, np.uint8)
    return images if channels > 1 else images[..., 0]


def grey(image):
    return image if image.ndim == 2 else np.asarray(Image.fromarray(image).convert("L"))


def resized(image, size):
    return np.asarray(Image.fromarray(image).resize(size, Image.Resampling.LANCZOS))


def central(image, side):
    """The middle square of an image, or all of it resized if it is smaller."""
    top, left = ((size - side) // 2 for size in image.shape[:2])
    if min(top, left) < 0:
        return resized(image, (side, side))
    return image[top : top + side, left : left + side]


@cache
def real_set(data, name, native=False):
    """Images and labels. Unless `native`, some sets are cut to one size, and Brodatz is halved."""
    paths, labels = rrfd.datasets.load_folder(Path(data) / name)
    images = [source(path).open().pixels.squeeze() for path in paths]
    if native:
        return images, labels
    if name == "brodatz-rotated":
        return [resized(image, (256, 256)) for image in images], labels
    return [central(image, _SIDES[name]) if name in _SIDES else image for image in images], labels


def real_splits(data, name, size, count=10, seed=0):
    """The protocol's splits. Colorectal has files of its own for training and for testing."""
    paths, labels = rrfd.datasets.load_folder(Path(data) / name)
    if name != "colorectal":
        return list(random_splits(labels, size, count, seed))
    tested = np.array([Path(path).name.startswith("test_") for path in paths])
    rng, classes = np.random.default_rng(seed), np.unique(labels)
    pools = [np.flatnonzero((labels == label) & ~tested) for label in classes]
    draws = ([rng.permutation(pool)[:size] for pool in pools] for _ in range(count))
    return [Split(np.concatenate(rows), np.flatnonzero(tested)) for rows in draws]


def mosaic_layout(side, count, rng):
    """Regions about random points, with wavy borders and none under a third of its share."""
    y, x = np.indices((side, side))
    y, x = y + 25 * np.sin(x / 35 + rng.uniform(0, 6)), x + 25 * np.sin(y / 45 + rng.uniform(0, 6))
    while True:
        points = rng.uniform(0, side, (count, 2, 1, 1))
        layout = np.hypot(y - points[:, 0], x - points[:, 1]).argmin(axis=0)
        if np.bincount(layout.ravel(), minlength=count).min() > side**2 / count / 3:
            return layout


def mosaic(side, channels=3, classes=5):
    layout = mosaic_layout(side, classes, np.random.default_rng(0))
    layers = textures(classes, side, channels=channels, classes=classes)
    return np.choose(layout[..., None] if channels > 1 else layout, layers)


def phases(folder, labels="labels"):
    """Training and test scenes, as (image, labels) with 0 for unlabelled."""
    return [
        [
            tuple(
                np.asarray(Image.open(folder / part / kind / path.name))
                for kind in ("images", labels)
            )
            for path in sorted((folder / part / "images").glob("*.png"))
        ]
        for part in ("train", "test")
    ]


def landsat(folder):
    """The scene with its polygons, and with the land-cover map outside them."""
    pixels, inside, _ = source(folder / "landsat_multiband.tif").load()
    image = np.ma.array(pixels, mask=np.broadcast_to(~inside[..., None], pixels.shape))
    polygons, truth = (
        source(folder / name).load()[0][..., 0].clip(0).astype(int) * inside
        for name in ("landsat96_labelled_pixels.tif", "strata.tif")
    )
    return [(image, polygons)], [(image, truth * (polygons == 0))]


def painted_scene(side, channels=1, classes=4):
    """A mosaic, and a label image with five strokes in each of its classes."""
    rng = np.random.default_rng(0)
    layout = mosaic_layout(side, classes, rng)
    image = np.choose(layout, textures(classes, side, channels=1, classes=classes))
    if channels > 1:  # one tint for all, or the bands alone would do
        noise = rng.integers(0, 8, (side, side, channels))
        image = np.uint8(image[..., None] * np.linspace(0.9, 0.6, channels) + noise)
    strokes = np.zeros(layout.shape, np.uint8)
    for number in range(classes):
        for y, x in rng.choice(np.argwhere(layout == number), 5):
            box = np.s_[y : y + 5, x : x + 60]
            strokes[box][layout[box] == number] = number + 1
    return image, strokes
