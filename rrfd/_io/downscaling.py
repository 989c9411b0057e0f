"""Shrinking an image by a whole factor, for textures that are coarser than the filters."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._utils.errors import ImageError
from .._utils.limits import MIN_SIDE
from .._utils.threads import run, spans
from .sources import Picture, source

_TASK_PIXELS = 1 << 21


def block_means(
    pixels: NDArray[Any], mask: NDArray[np.bool_] | None, factor: int
) -> tuple[NDArray[np.float64], NDArray[np.bool_] | None]:
    """Average the inside pixels of each whole block. A block with none is outside."""
    if mask is None:
        return _block_sums(pixels, factor) / factor**2, None
    inside = _block_sums(mask[..., None], factor)
    sums = _block_sums(np.where(mask[..., None], pixels, 0), factor)
    return sums / np.maximum(inside, 1), inside[..., 0] > 0


def _block_sums(values: NDArray[Any], factor: int) -> NDArray[np.float64]:
    rows, columns = values.shape[0] // factor, values.shape[1] // factor
    values = values[: rows * factor, : columns * factor]
    with np.errstate(invalid="ignore", over="ignore"):  # make_batch reports infinities
        tall = values.reshape(rows, factor, columns * factor, -1).sum(axis=1, dtype=np.float64)
        sums: NDArray[np.float64] = np.einsum("yxkc->yxc", tall.reshape(rows, columns, factor, -1))
    return sums


def check_shrunk_size(shape: tuple[int, ...], factor: int, name: str) -> None:
    if min(shape[:2]) // factor < MIN_SIDE:
        raise ImageError(
            f"{name} is {shape[0]} × {shape[1]} pixels; at downscale={factor} each side must be "
            f"at least {MIN_SIDE * factor}. Lower downscale."
        )


def downscale(picture: Picture, factor: int, n_jobs: int | None) -> Picture:
    """Average blocks of ``factor`` pixels a side, dropping any rows and columns left over."""
    if factor == 1:
        return picture
    pixels, mask = picture.pixels, picture.mask
    check_shrunk_size(pixels.shape, factor, picture.name)
    height, width = pixels.shape[:2]
    strips = spans(height - height % factor, factor * max(1, _TASK_PIXELS // (factor * width)))

    def shrink(rows: slice) -> tuple[NDArray[np.float64], NDArray[np.bool_] | None]:
        return block_means(pixels[rows], None if mask is None else mask[rows], factor)

    means, insides = zip(*run(shrink, strips, n_jobs), strict=True)
    inside = None if mask is None else np.concatenate(insides)
    shrunk = source(np.concatenate(means), inside, name=picture.name).open()
    return shrunk._replace(depth=picture.depth)
