"""What every decoder gives, and the checks and conversions that they share."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._utils.errors import ImageError
from .arrays import check_size

ORIENTATION_TAG = 274


class Decoded(NamedTuple):
    """Upright pixels in any layout, True where they are visible, and their integer depth."""

    pixels: NDArray[Any]
    visible: NDArray[np.bool_] | None
    depth: int


def check_header(shape: tuple[int, int, int], size: int, file_bytes: int, name: str) -> None:
    """Refuse a decompression bomb: a file far too small to expand to `size` bytes."""
    check_size(*shape, name)
    # Even a blank PNG only reaches 1032 to 1. Past 512 MB, the file must hold some detail too.
    if size > min((1 << 27) + 2048 * file_bytes, (1 << 29) + 100 * file_bytes):
        raise ImageError(
            f"{name} declares {shape[0]} × {shape[1]} pixels ({size / 1e6:,.0f} MB) in a file of "
            f"only {file_bytes:,} bytes. If it is genuine, decode it yourself and pass the array."
        )


def several_pictures(name: str) -> ImageError:
    """The error for a file with several pages or frames."""
    return ImageError(
        f"{name} has several pages or frames, so it is ambiguous. Pass the one you mean, as an "
        "array or as frame.copy() from Pillow. If the pages are bands, pass one (H, W, C) array."
    )


def upright(pixels: NDArray[Any], visible: NDArray[np.bool_] | None, orientation: Any) -> Decoded:
    """Apply an EXIF or TIFF orientation, as a view."""

    def turn(array: NDArray[Any]) -> NDArray[Any]:
        if orientation in (3, 4, 6, 7):
            array = array[::-1]
        if orientation in (2, 3, 7, 8):
            array = array[:, ::-1]
        return array.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else array

    depth = 8 * pixels.itemsize if pixels.dtype.kind == "u" and pixels.itemsize <= 2 else 0
    return Decoded(turn(pixels), None if visible is None else turn(visible), depth)


def grey_if_neutral(colours: NDArray[Any]) -> NDArray[Any]:
    """Keep one channel if all are equal, as a palette has no other way to say that it is grey."""
    return colours[..., :1] if (colours[..., 1:] == colours[..., :1]).all() else colours
