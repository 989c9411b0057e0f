"""The local key: sums of the products of per-pixel values, over an image or a grid of cells."""

from functools import cache, reduce
from operator import iadd

import numpy as np
from numpy.typing import NDArray

from .._core import kernels
from .._utils.threads import run, spans
from .._utils.types import Floats

_TASK_PIXELS = 1 << 19


@cache
def mixing(channels: int) -> Floats:
    """Rows that turn channels into the intensity, then into colour planes that ignore an offset."""
    if channels == 3:
        return np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [0.5, 0.5, -1]])
    # A cosine basis, so that the first planes of a spectrum are its broad trends.
    rows = np.cos(np.pi * np.outer(np.arange(channels), np.arange(channels) + 0.5) / channels)
    rows[1:] *= 3
    return rows / channels


def plane_centres(batch: "kernels.Batch") -> Floats:
    """The batch's centres as intensity and colour planes: (images, channels)."""
    centres = batch.centres()
    mixed: Floats = np.einsum("ic,pc->ip", centres - centres[:, :1], mixing(batch.channels))
    mixed[:, 0] += centres[:, 0]
    return mixed


def local_key(batch: "kernels.Batch", n_jobs: int | None) -> Floats:
    """Sum the products of each image's local values; returns (images, sums)."""
    across = np.array([0, batch.width], np.int64)

    def strip(rows: slice) -> Floats:
        down = np.array([rows.start, rows.stop], np.int64)
        return kernels.local_sums(batch, mixing(batch.channels), down, across)[:, 0, 0]

    strips = spans(batch.height, max(256, _TASK_PIXELS // batch.width))
    return reduce(iadd, run(strip, strips, n_jobs))


def cell_sums(
    batch: "kernels.Batch", ys: NDArray[np.int64], xs: NDArray[np.int64], n_jobs: int | None
) -> Floats:
    """One image's sums over the cells between the cuts: (rows, columns, sums)."""
    out = np.empty((len(ys) - 1, len(xs) - 1, kernels.sum_count(batch.channels)))
    strips = spans(len(out), max(1, 256 * len(out) // int(ys[-1] - ys[0])))

    def strip(rows: slice) -> Floats:
        return kernels.local_sums(batch, mixing(batch.channels), ys[rows.start : rows.stop + 1], xs)

    for rows, sums in zip(strips, run(strip, strips, n_jobs), strict=True):
        out[rows] = sums[0]
    return out
