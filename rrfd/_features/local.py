"""The local key: sums of the products of per-pixel values, over an image or a grid of cells."""

from functools import cache, lru_cache, reduce
from operator import iadd
from typing import Literal

import numpy as np

from .._core import kernels
from .._utils.packing import triangle_index
from .._utils.threads import run, run_all, spans
from .._utils.types import Cuts, Floats

_TASK_PIXELS = 1 << 19

# What is summed: the local key, that and the pooled key, or only the local key's outline.
Key = Literal["local", "pooled", "outline"]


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


@lru_cache(256)
def symmetric_pools(size: int) -> Cuts:
    """Cuts into pools that a flip maps onto themselves: any odd pixels go to the middle one."""
    half = max(size - kernels.POOL_SIDE // 2, 0) // 2 + 1
    start = np.arange(0, half if size % kernels.POOL_SIDE else size, kernels.POOL_SIDE)
    return np.union1d(start, size - start).astype(np.int64)


def local_key(batch: "kernels.Batch", pooled: bool, n_jobs: int | None) -> Floats:
    """Sum the products of each image's local values; returns (images, sums).

    With ``pooled``, the pooled key follows the local key.
    """
    down, across = symmetric_pools(batch.height), symmetric_pools(batch.width)

    def strip(pools: slice) -> Floats:
        cuts = down[pools.start : pools.stop + 1], across
        ys, xs = (side[[0, -1]] for side in cuts)
        chosen = cuts if pooled else ()
        sums = np.zeros((batch.count, 1, 1, key_length(batch.channels, pooled)))
        kernels.local_sums(batch, mixing(batch.channels), sums, ys, xs, False, *chosen)
        return sums[:, 0, 0]

    rows = max(256, _TASK_PIXELS // batch.width)
    return reduce(iadd, run(strip, spans(len(down) - 1, rows // kernels.POOL_SIDE), n_jobs))


def key_length(channels: int, pooled: bool) -> int:
    """How many sums the kernel gives for an image or a cell."""
    return kernels.sum_count(channels) + pooled * kernels.pooled_count()


def whole_pools(start: int, stop: int, size: int) -> tuple[int, int]:
    """A range of an axis of this size, widened to the pools that count from the axis's start."""
    return start - start % kernels.POOL_SIDE, min(stop + -stop % kernels.POOL_SIDE, size)


def cell_sums(batch: "kernels.Batch", ys: Cuts, xs: Cuts, key: Key, n_jobs: int | None) -> Floats:
    """One image's sums over the cells between the cuts: (rows, columns, sums).

    Pools count from the image's corner, so they do not depend on the cells.
    """
    channels, pooled, outline = batch.channels, key == "pooled", key == "outline"
    length = kernels.outline_count(channels) if outline else key_length(channels, pooled)
    out = np.zeros((len(ys) - 1, len(xs) - 1, length))
    # An even number of strips, of about 256 pixels, keeps threads equally busy.
    count = 2 * -(-int(ys[-1] - ys[0]) // 512)

    def strip(rows: slice) -> None:
        cuts = ys[rows.start : rows.stop + 1], xs
        pools = map(_pools_over, cuts, (batch.height, batch.width)) if pooled else ()
        kernels.local_sums(batch, mixing(channels), out[None, rows], *cuts, outline, *pools)

    run_all(strip, spans(len(out), -(-len(out) // count)), n_jobs)
    return out


def outlines(sums: Floats, channels: int) -> Floats:
    """The outlines of these local keys, as ``kernels.outline_count`` describes them."""
    index = kernels.DIRECTIONS + triangle_index(kernels.value_count(channels))
    return np.asarray(sums.take(np.r_[: kernels.DIRECTIONS, index[0], index[1, 1]], axis=-1))


def _pools_over(cuts: Cuts, size: int) -> Cuts:
    """The cuts of the pools that cover these cells."""
    start, stop = whole_pools(cuts[0], cuts[-1], size)
    return np.append(np.arange(start, stop, kernels.POOL_SIDE, dtype=np.int64), stop)


def split_keys(sums: Floats, channels: int) -> dict[str, Floats]:
    """The kernel's sums as the descriptors' columns: the local key, and any pooled key."""
    size = kernels.sum_count(channels)
    pooled = {"pooled": sums[..., size:]} if sums.shape[-1] > size else {}
    return {"local": sums[..., :size], **pooled}


def vector_statistics(
    batch: "kernels.Batch", pooled: bool, n_jobs: int | None
) -> dict[str, Floats]:
    """The columns that each image's local vector is made from."""
    keys = split_keys(local_key(batch, pooled, n_jobs), batch.channels)
    return keys | {"centres": plane_centres(batch)}
