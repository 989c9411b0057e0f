"""An image of any size, depth and channels, or its map, as something to look at."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._utils.limits import MIN_SIDE
from .._utils.types import Box, Floats, Mask
from .raster import thinning

PLOTTED_SIDE = 2000  # pixels; a figure thins a longer image


def preview_step(shape: tuple[int, ...], side: int) -> int:
    """The thinning that brings an image within ``side`` pixels, unless that leaves only a line."""
    return min(-(-max(shape[:2]) // side), min(shape[:2]) // MIN_SIDE)


def as_rgb(pixels: NDArray[Any], inside: Mask) -> Floats:
    """Colours from 0 to 1. 8-bit pixels stay as they are, and any others are stretched.

    Unless there are three channels, their mean is shown in grey.
    """
    sound = inside & np.isfinite(pixels).all(axis=2)
    shown = np.where(sound[..., None], pixels, 0)  # pixels outside may hold anything
    if shown.shape[2] != 3:
        shown = shown.mean(axis=2, dtype=np.float64, keepdims=True)
    shown, low, high = shown.astype(np.float64), 0.0, 255.0
    if pixels.dtype != np.uint8 and sound.any():
        low, high = np.percentile(shown[sound], (0.5, 99.5))
        if low == high:  # a few specks on an even ground
            low, high = shown[sound].min(), shown[sound].max()
    stretched = ((shown - low) / ((high - low) or 1)).clip(0, 1)
    return np.asarray(np.broadcast_to(stretched, (*inside.shape, 3)))


class ThinnedMap:
    """Few enough of a map's class indices to show, kept as its pieces go by; -1 is outside."""

    def __init__(self, shape: tuple[int, ...], side: int) -> None:
        self.step = preview_step(shape, side)
        self.codes = np.full([-(-length // self.step) for length in shape[:2]], -1, np.intp)

    def add(self, box: Box, codes: NDArray[Any], inside: Mask | None) -> None:
        taken, place = thinning(box, self.step)
        self.codes[place] = codes[taken]
        if inside is not None:
            self.codes[place][~inside[taken]] = -1
