"""What is kept of an image's thumbnails: its Radon keys, and a sketch to recognise copies by."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core import kernels
from .._io.sources import Picture
from .._radon.keys import gaussians_of, radon_pixels
from .._radon.plan import Plan
from .._radon.settings import RadonSettings
from .._utils.threads import spans
from .._utils.types import Floats

SKETCH_SIDE = 24
THUMBNAIL_KEYS = 2  # one for each type of pair

_SIDE = 16


def thumbnail_keys(batch: "kernels.Batch", angle_step: float) -> dict[str, NDArray[Any]]:
    """The counts and the Gaussians of each thumbnail's Radon keys, as descriptors' columns.

    They say what the whole image's say of its colours, at a cost that no size or mask changes.
    """
    plan, projection = _plan(angle_step, kernels)
    squares = kernels.thumbnails(batch, _SIDE).reshape(batch.count, batch.channels, -1)
    corner = squares[..., :1]  # taken off, so that a flat channel stays exactly flat
    pixels = (squares - corner) @ projection + corner
    packs = spans(batch.count, kernels.DOUBLE_LANES)
    gaussians = np.concatenate([gaussians_of(pixels[pack], plan, True, 1) for pack in packs])
    return {
        "thumbnail_counts": plan.counts[None].repeat(batch.count, axis=0),
        "thumbnail_gaussians": gaussians.reshape(batch.count, -1),
    }


@lru_cache(4)
def _plan(angle_step: float, _kernels: object) -> tuple[Plan, Floats]:
    """A thumbnail's plan for these kernels, and the matrix that projects its pixels."""
    units = np.eye(_SIDE**2, dtype=np.float32).reshape(-1, _SIDE, _SIDE, 1)
    plan = Plan(Picture(units[0], None, "a thumbnail", 0), RadonSettings(angle_step, 1), False)
    batch = kernels.Batch(list(units), [None] * len(units), False)
    return plan, radon_pixels(batch, plan, "mean", 1)[:, 0]


def sketches(batch: "kernels.Batch") -> NDArray[np.uint16]:
    """A thumbnail of each image's intensity, stretched over 16 bits: (images, SKETCH_SIDE²)."""
    levels = kernels.thumbnails(batch, SKETCH_SIDE).sum(axis=1).reshape(batch.count, -1)
    levels -= levels.min(axis=1, keepdims=True)
    levels /= np.maximum(levels.max(axis=1, keepdims=True), 1e-300)
    return np.asarray(np.rint(65535 * levels), np.uint16)
