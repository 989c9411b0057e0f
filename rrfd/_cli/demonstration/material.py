"""Scenes, strokes and defects, simulated from the demo's photographs.

Half 0 of each photograph is for training and half 1 for testing, so the two share no pixel.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy.ndimage import distance_transform_edt, gaussian_filter

from ...demo import photographs

Pixels = NDArray[np.uint8]

_SCENE_SHAPE = (256, 406)
_SQUARES = (2, 3)
_PART_SIDE = 85


def mosaic(half: int) -> tuple[Pixels, Pixels]:
    """A scene of six regions with wavy borders, and each pixel's class, from 1."""
    rng = np.random.default_rng(half)
    waves = gaussian_filter(rng.normal(size=(2, *_SCENE_SHAPE)), 25, axes=(1, 2), mode="wrap")
    places = np.indices(_SCENE_SHAPE) + 16 * waves / waves.std()
    rows, columns = (
        (place * count // side).clip(0, count - 1)
        for place, count, side in zip(places, _SQUARES, _SCENE_SHAPE, strict=True)
    )
    classes = ((columns + (1 + half) * rows + half) % 3).astype(np.uint8)
    layers = [np.split(photo, 2)[half][:, : _SCENE_SHAPE[1]] for photo in photographs().values()]
    return np.choose(classes, layers), classes + 1


def strokes_on(classes: Pixels, per_class: int) -> Pixels:
    """Straight strokes, each where its class has the most room left."""
    rng = np.random.default_rng(0)
    canvas = Image.new("L", classes.shape[::-1])
    for number in np.repeat(np.unique(classes), per_class):
        free = (classes == number) & (np.asarray(canvas) == 0)
        room = distance_transform_edt(np.pad(free, 1))[1:-1, 1:-1]
        y, x = np.unravel_index(room.argmax(), room.shape)
        reach = 0.7 * room.max() * np.exp(1j * rng.uniform(0, np.pi))
        ends = [x - reach.real, y - reach.imag, x + reach.real, y + reach.imag]
        ImageDraw.Draw(canvas).line(ends, int(number), width=5)
    return np.asarray(canvas)


def good_parts(half: int) -> Pixels:
    """Tiles of gravel. They do not overlap, as separate parts would not."""
    photo = np.split(photographs()["gravel"], 2)[half]
    tiles = sliding_window_view(photo, (_PART_SIDE, _PART_SIDE))[::_PART_SIDE, ::_PART_SIDE]
    return np.concatenate(tiles)


def damaged(parts: Pixels) -> Pixels:
    """The parts with a scratch, a worn spot and a stain in turn."""
    rng = np.random.default_rng(0)
    result = parts.copy()
    for number, part in enumerate(result):
        y, x = np.indices(part.shape) - rng.uniform(25, _PART_SIDE - 25, (2, 1, 1))
        angle, distance = rng.uniform(0, np.pi), np.hypot(y, x)
        line = (np.abs(y * np.cos(angle) - x * np.sin(angle)) < 1.5) & (distance < 24)
        where, look = [
            (line, np.full_like(part, part.max())),
            (distance < 18, gaussian_filter(part, 3)),
            (distance < 12, part // 4),
        ][number % 3]
        part[where] = look[where]
    return result
