"""How changes of camera move the training images' vectors, as tried on their swatches."""

import io
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from .._core import kernels
from .._features.descriptors import Descriptors
from .._features.embedding import Embedding
from .._features.local import AMPLE_PIXELS, vector_statistics
from .._features.swatches import SWATCH_SIDE, swatch_pixels
from .._utils.threads import even_spans, run_all
from .._utils.types import Floats, Mask, Vectors

Pixels = NDArray[np.float32]  # (swatches, side, side, channels)

_TASK_SWATCHES = 64
_LEVEL = 100  # swatches are brought to this brightness, so that the changes are in 8-bit units


def _blur(pixels: Pixels) -> Pixels:
    return np.asarray(gaussian_filter(pixels, 1, axes=(1, 2)))


def _noise(pixels: Pixels) -> Pixels:
    # RandomState is a stream that NumPy never changes.
    return np.asarray(pixels + np.random.RandomState(0).normal(0, 7, pixels.shape), np.float32)


def _jpeg(pixels: Pixels) -> Pixels:
    from PIL import Image

    levels = np.rint(pixels + 128 - pixels.mean(axis=(1, 2, 3), keepdims=True)).clip(0, 255)
    # One tall picture holds them all, with bands other than RGB side by side.
    rgb, rows = pixels.shape[3] == 3, (len(pixels) * SWATCH_SIDE, -1)
    laid = levels if rgb else levels.swapaxes(2, 3)
    sheet = laid.reshape(*rows, *[3] * rgb).astype(np.uint8)
    Image.fromarray(sheet).save(file := io.BytesIO(), "JPEG", quality=50)
    errors = np.asarray(Image.open(file)).reshape(laid.shape) - laid
    return np.asarray(pixels + (errors if rgb else errors.swapaxes(2, 3)))


def _gamma(pixels: Pixels) -> Pixels:
    powers = np.resize([0.7, 1.3], len(pixels)).astype(np.float32)[:, None, None, None]
    return np.asarray(np.copysign(_LEVEL * np.abs(pixels / _LEVEL) ** powers, pixels))


def _tint(pixels: Pixels) -> Pixels:
    gains = np.random.RandomState(0).uniform(0.88, 1.12, (len(pixels), 1, 1, pixels.shape[3]))
    return np.asarray(pixels * gains, np.float32)


# Each change, and how strongly the directions in which it moves vectors are damped.
_CHANGES: list[tuple[Callable[[Pixels], Pixels], float]] = [
    (_blur, 100),
    (lambda pixels: 2 * pixels - _blur(pixels), 20),
    (_noise, 30),
    (_jpeg, 30),
    (_gamma, 30),
    (_tint, 30),
]
_SIZE_DAMPING = 10  # of the difference between an image and a small part of it


def camera_directions(described: Descriptors, embedding: Embedding, n_jobs: int | None) -> Vectors:
    """How each kind of change moves each image's vector: (kinds, images, entries).

    They are scaled so that each kind's scatter is the matrix that damps it.
    """
    needed = described._for(described.settings.recipe.for_models)
    columns = needed._with_channels(embedding.channels).columns

    def prepare(some: slice) -> tuple[Vectors, Pixels, Mask]:
        own = {name: column[some] for name, column in columns.items()}
        pixels, inside = swatch_pixels(own["swatch"], embedding.channels)
        clean = _at_level(pixels, inside, embedding.illumination == "affine")
        return embedding.of_statistics(own, own["depths"])[0], clean, inside

    parts = run_all(prepare, even_spans(len(described), _TASK_SWATCHES), n_jobs)
    whole, clean, inside = map(np.concatenate, zip(*parts, strict=True))
    masks = [None if mask.all() else mask for mask in inside]
    # Noise moves half of the pixels' pools otherwise than all, so swatches are sampled alike.
    ample = embedding.channels > 1 and bool(np.median(described._pixels()) >= AMPLE_PIXELS)

    def embed(change: Callable[[Pixels], Pixels]) -> Vectors:
        batch = kernels.Batch(list(np.ascontiguousarray(change(clean))), masks)
        wanted = embedding.recipe.statistics
        return embedding.of_statistics(vector_statistics(batch, wanted, ample, 1), 0)[0]

    changes, weights = zip(*_CHANGES, strict=True)
    unchanged, *changed = run_all(embed, [lambda pixels: pixels, *changes], n_jobs)
    moves = np.array([*changed, whole]) - unchanged
    if embedding.illumination == "none":
        moves[..., -1] = 0  # the brightness, which that model is to keep
    # A swatch that happens to be flat changes wildly, and must not speak for all.
    lengths = np.linalg.norm(moves, axis=2, keepdims=True) + 1e-9
    moves *= np.minimum(1, 2 * np.median(lengths, axis=1, keepdims=True) / lengths)
    moves *= np.sqrt(np.divide([*weights, _SIZE_DAMPING], len(whole)))[:, None, None]
    return np.asarray(moves, np.float32)


def _at_level(pixels: Floats, inside: Mask, ignore_offset: bool) -> Pixels:
    """Swatches at a common brightness, with their outside filled with their mean colour."""
    shares = (inside / np.maximum(inside.sum(axis=(1, 2), keepdims=True), 1))[..., None]
    means = np.sum(pixels * shares, axis=(1, 2), keepdims=True)
    pixels = np.where(inside[..., None], pixels, means)
    if ignore_offset:
        pixels -= means.mean(axis=3, keepdims=True)
    size = np.sqrt(np.sum(pixels**2 * shares, axis=(1, 2, 3), keepdims=True) / pixels.shape[3])
    pixels *= _LEVEL / np.maximum(size, 1e-3)
    return np.asarray(pixels / 4 + _LEVEL if ignore_offset else pixels, np.float32)
