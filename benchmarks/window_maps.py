"""`predict_map` on real scenes, beside the plain windows that its boundary step starts from."""

import argparse
import os
from pathlib import Path
from unittest.mock import patch

import numpy as np
from PIL import Image
from report import print_table
from scipy.ndimage import label, uniform_filter

import rrfd
from rrfd._io.sources import source

CROPS = 60  # of each class


def phases(folder):
    """Training and test scenes, as (image, labels) with 0 for unlabelled."""
    return [
        [
            (np.asarray(Image.open(path)), np.asarray(Image.open(folder / part / "labels" / path.name)))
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


def crops(scenes, side, masked, rng):
    """Squares about pixels of each class, from the purer half; `masked` hides the other classes."""
    for code in np.unique([code for _, labels in scenes for code in np.unique(labels) if code]):
        found = []
        for number, (_, labels) in enumerate(scenes):
            purity = uniform_filter((labels == code).astype(float), side)
            inner = np.s_[side // 2 : -side // 2, side // 2 : -side // 2]
            ys, xs = np.nonzero(labels[inner] == code)
            found.append(np.column_stack([purity[inner][ys, xs], 0 * ys + number, ys, xs]))
        found = np.concatenate(found)
        pure = found[found[:, 0] >= np.median(found[:, 0]) - 1e-9, 1:].astype(int)
        for number, y, x in rng.permutation(pure)[:CROPS]:
            image, labels = (part[y : y + side, x : x + side] for part in scenes[number])
            yield rrfd.describe_regions(image, (labels == code) | (not masked))[1], code


def polygons(scenes):
    """Each connected region of a class."""
    for image, labels in scenes:
        for code in np.unique(labels[labels > 0]):
            regions = label(labels == code, np.ones((3, 3)))[0]
            yield from ((one, code) for one in rrfd.describe_regions(image, regions)[1])


def cases(data, seed):
    """The name of a set and of a way to train, the model, and the test scenes."""
    sets = {name: phases(data / "phases" / name) for name in ("uhcs", "superalloy")}
    for name, (train, test) in (sets | {"landsat": landsat(data / "landsat")}).items():
        rng = np.random.default_rng(seed)
        ways = {f"crops of {side}": crops(train, side, False, rng) for side in (8, 16, 32)}
        ways["polygons" if name == "landsat" else "regions within 24"] = (
            polygons(train) if name == "landsat" else crops(train, 24, True, rng)
        )
        for way, samples in ways.items():
            images, codes = zip(*samples, strict=True)
            yield name, way, rrfd.RRFDClassifier(n_jobs=1).fit(list(images), codes), test
