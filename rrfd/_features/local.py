"""The local key: sums of the products of per-pixel values, over an image or a grid of cells."""

from collections.abc import Collection
from functools import cache, lru_cache, reduce
from itertools import product, starmap
from operator import iadd
from typing import Literal

import numpy as np

from .._core import kernels
from .._io.sources import Picture
from .._utils.packing import triangle_index
from .._utils.threads import run, run_all, spans
from .._utils.types import Cuts, Floats, Vectors

AMPLE_PIXELS = 128**2
LOCAL_KEYS = ("local", "sampled")  # the columns of all the pixels' local key, and of a sample's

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


@lru_cache(256)
def symmetric_signs(size: int) -> Vectors:
    """Signs that alternate along an axis from both its ends, and then zeros for the lanes.

    Every four are flipped or not by the Rudin–Shapiro sequence, which follows no period. So the
    pixels that the signs pick are a fair sample of a mosaic, a weave or a grid too.
    """
    depths = np.minimum(np.arange(size), np.arange(size)[::-1])
    flips = np.bitwise_count((depths >> 2) & (depths >> 3))
    return np.pad((-1.0) ** (depths + flips), (0, kernels.FLOAT_LANES)).astype(np.float32)


def local_key(batch: "kernels.Batch", pooled: bool, n_jobs: int | None, half: int = 0) -> Floats:
    """Sum the products of each image's local values; returns (images, sums).

    With ``pooled``, the pooled key follows the local key. A ``half`` of 1 or -1 takes only the
    pixels for which that is the product of the row's sign and the column's.
    """
    down, across = symmetric_pools(batch.height), symmetric_pools(batch.width)
    signs = (symmetric_signs(batch.height), half * symmetric_signs(batch.width)) if half else None

    def strip(pools: slice) -> Floats:
        cuts = down[pools.start : pools.stop + 1], across
        ys, xs = (side[[0, -1]] for side in cuts)
        sums = np.zeros((batch.count, 1, 1, key_length(batch.channels, pooled)))
        over, along = cuts if pooled else (None, None)
        kernels.local_sums(batch, mixing(batch.channels), sums, ys, xs, False, over, along, signs)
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
        sides = (batch.height, batch.width)
        down, across = map(_pools_over, cuts, sides) if pooled else (None, None)
        kernels.local_sums(batch, mixing(channels), out[None, rows], *cuts, outline, down, across)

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
    """Sums of every pixel as the descriptors' columns, for any recipe that they can serve."""
    size = kernels.sum_count(channels)
    pooled = {"pooled": sums[..., size:]} if sums.shape[-1] > size else {}
    return {**dict.fromkeys(LOCAL_KEYS, sums[..., :size]), **pooled}


def is_ample(picture: Picture) -> bool:
    """Whether half of its pixels say as much as all. With no colour to go by, they do not."""
    pixels, mask = picture.pixels, picture.mask

    def differs(rows: slice, channel: int) -> bool:
        unequal = pixels[rows, :, channel] != pixels[rows, :, 0]
        return bool((unequal if mask is None else unequal & mask[rows]).any())

    if (pixels[..., 0].size if mask is None else mask.sum()) < AMPLE_PIXELS:
        return False
    tries = product((np.s_[:: len(pixels) // 2], np.s_[:]), range(1, pixels.shape[2]))
    return any(starmap(differs, tries))  # two rows usually tell


def vector_statistics(
    batch: "kernels.Batch", wanted: Collection[str], ample: bool, n_jobs: int | None
) -> dict[str, Floats]:
    """Those of the ``wanted`` columns that local vectors are made from.

    The sampled and the pooled key of ``ample`` images are twice the sums of half of their pixels.
    """
    half = int(ample and "sampled" in wanted)
    sums = local_key(batch, "pooled" in wanted, n_jobs, half)
    columns = split_keys(sums * (1 + half), batch.channels)
    if half and "local" in wanted:
        columns["local"] = columns["local"] / 2 + local_key(batch, False, n_jobs, -1)
    if half:
        # The sample may miss a lone bright pixel, but not its slopes, whose energy is always less.
        squares = columns["sampled"][:, kernels.DIRECTIONS + triangle_index(2)[1, 1]]
        np.maximum(squares, columns["sampled"][:, 0], out=squares)
    kept = {name: column for name, column in columns.items() if name in wanted}
    return kept | {"centres": plane_centres(batch)}
