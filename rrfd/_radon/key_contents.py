"""The pairs and the lines that make up one Radon key of an image, for plots."""

from typing import Any

import numpy as np

from .._io.batches import make_batch
from .._io.sources import Picture, Source
from .._utils.checks import check_count
from .._utils.types import Floats
from .keys import radon_pixels
from .plan import Plan
from .settings import RadonSettings

_MOST_PAIRS = 200_000


def _project(image: Source, key: int, settings: RadonSettings) -> tuple[Picture, Plan, Floats]:
    """Check the key; return the picture, its plan and its Radon pixels (lines, channels)."""
    if check_count("key", key, 0) >= settings.keys:
        raise ValueError(f"key is {key}; the keys are numbered from 0 to {settings.keys - 1}.")
    picture = image.open()
    plan = Plan(picture, settings, symmetric=False)
    if not plan.counts[key]:
        raise ValueError(f"Key {key} has no pairs in {picture.name}; choose another.")
    return picture, plan, radon_pixels(make_batch([picture]), plan, settings.projection, None)[0].T


def key_pairs(image: Source, key: int, settings: RadonSettings) -> Floats:
    """The half differences and half sums of the key's pairs, evenly thinned if they are many."""
    _, plan, pixels = _project(image, key, settings)
    runs = np.concatenate([plan.page(index).runs_of(key) for index in range(plan.page_count)])
    first, second, length = runs.T
    ends = length.cumsum()
    chosen = np.arange(0, ends[-1], -(-ends[-1] // _MOST_PAIRS))
    run = np.searchsorted(ends, chosen, "right")
    a, b = pixels[first[run]], pixels[second[run] + chosen - (ends - length)[run]]
    return np.asarray(np.hstack([np.abs(a - b), a + b]) / 2)


def recovered_image(image: Source, key: int, settings: RadonSettings) -> Any:
    """At each pixel, the mean of the key's lines through it, each weighted by its pairs there.

    It is a masked array: some pixels lie on none of the key's lines.
    """
    picture, plan, pixels = _project(image, key, settings)
    lines = np.zeros((plan.fan.starts[-1], pixels.shape[1] + 1))
    lines[plan.kept] = (
        np.column_stack([pixels, np.ones(len(pixels))]) * plan.weights[key, plan.orbit, None]
    )
    height, width = picture.pixels.shape[:2]
    x, y = np.arange(width) - (width - 1) / 2, (height - 1) / 2 - np.arange(height)[:, None]
    total = np.zeros((height, width, lines.shape[1]))
    for cos, sin, start, stop in zip(*plan.fan, plan.fan.starts[1:], strict=False):
        nearest = np.rint(x * cos + y * sin + (start + stop - 1) / 2).astype(np.intp)
        total += lines[nearest.clip(start, stop - 1)]
    return np.ma.divide(total[..., :-1], total[..., -1:])
