"""What every decoder gives, and the checks and conversions that they share."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._utils.errors import ImageError
from .arrays import check_size

ORIENTATION_TAG = 274

MAGIC_BYTES = 16
# How the formats start, for those whose start is unlikely in any other file.
SIGNATURES = re.compile(
    rb"\x89PNG|\xff\xd8\xff|II[*+]\0|MM\0[*+]|BM.{4}\0{4}|GIF8[79]a|RIFF.{4}WEBP|P[1-6]\s+[\d#]"
    rb"|\xff\x4f\xff\x51|\0\0\0\x0cjP  |.{4}ftypavi[fs]|qoif|\x93NUMPY",
    re.DOTALL,
)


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
        "array or as frame.copy() from Pillow. If the pages are bands, pass one (H, W, C) array. "
        "If they are a TIFF's slices, rrfd segment --stack maps them all."
    )


def turned(array: NDArray[Any], orientation: Any) -> NDArray[Any]:
    """Apply an EXIF or TIFF orientation, as a view."""
    if orientation in (3, 4, 6, 7):
        array = array[::-1]
    if orientation in (2, 3, 7, 8):
        array = array[:, ::-1]
    return array.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else array


def upright(
    pixels: NDArray[Any],
    visible: NDArray[np.bool_] | None,
    orientation: Any,
    white: int | None = None,
) -> Decoded:
    """Turn a picture upright, and find its depth from ``white``, or else from its dtype."""
    depth = 0
    if pixels.dtype.kind == "u" and pixels.itemsize <= 2:
        white = white or int(np.iinfo(pixels.dtype).max)
        depth = max(8, white.bit_length())
        if white < 255:
            pixels = np.rint(np.linspace(0, 255, white + 1)).astype(np.uint8)[pixels]
        elif white != 2**depth - 1:  # only a whole number of bits can be recorded
            pixels = pixels * np.float32((2**depth - 1) / white)
    visible = None if visible is None else turned(visible, orientation)
    return Decoded(turned(pixels, orientation), visible, depth)


def is_on_or_off(band: NDArray[Any], white: int) -> bool:
    return bool(((band == 0) | (band == np.float64(white))).all())


def opaque(samples: NDArray[Any], band: int, white: int, name: str) -> NDArray[np.bool_]:
    """True where the alpha band of a TIFF or JPEG 2000 is opaque.

    Many programs tag any fourth band as alpha, so one that is not just on or off is refused.
    """
    alpha = samples[..., band]
    # GDAL may mark opaque pixels with 255 in deeper samples too.
    if not (is_on_or_off(alpha, white) or is_on_or_off(alpha, 255)):
        raise ImageError(
            f"{name} is ambiguous: band {band + 1} is tagged as alpha but is not just on or off. "
            "If it is data, pass the array from tifffile.imread or imagecodecs.imread, or save "
            "the file without that tag. If it is transparency, pass the other bands as an array, "
            "with a mask."
        )
    return alpha.astype(bool)


def rgb_from_cmyk(inks: NDArray[Any], white: int) -> NDArray[Any]:
    light = np.subtract(white, inks, dtype=np.result_type(inks.dtype, np.float32))
    rgb: NDArray[Any] = light[..., :3] * (light[..., 3:] / white)
    return (rgb if inks.dtype.kind == "f" else np.rint(rgb)).astype(inks.dtype)


def grey_if_neutral(colours: NDArray[Any]) -> NDArray[Any]:
    """Keep one channel if all are equal, as a palette has no other way to say that it is grey."""
    return colours[..., :1] if is_neutral(colours) else colours


def is_neutral(colours: NDArray[Any]) -> bool:
    return bool((colours[..., 1:] == colours[..., :1]).all())
