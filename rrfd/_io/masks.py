"""Masks: checking them, deriving them from nodata, and cropping to them."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._utils.errors import ImageError
from .._utils.limits import MIN_SIDE
from .._utils.types import Mask


def as_mask(mask: Any, shape: tuple[int, ...], name: str) -> Mask:
    array = np.asarray(mask)
    if array.dtype != bool:
        raise ImageError(
            f"The mask of {name} has dtype {array.dtype}; it must be a boolean array that is "
            "True inside, such as mask > 0 or labels == 3."
        )
    if array.shape != shape:
        raise ImageError(
            f"The mask of {name} has shape {array.shape}; it must have the image's height and "
            f"width, {shape}."
        )
    return mask.filled(False) if isinstance(mask, np.ma.MaskedArray) else array


def as_nodata(nodata: Any) -> float | None:
    if nodata is None:
        return None
    if not isinstance(nodata, numbers.Real | np.bool_):
        raise TypeError(f"nodata must be one number (NaN is allowed), not {nodata!r}.")
    # A Python number is compared in the image's own dtype, so 0.1 matches float32's 0.1.
    return int(nodata) if isinstance(nodata, numbers.Integral) else float(nodata)


def differs(pixels: NDArray[Any], colour: Any) -> NDArray[np.bool_]:
    """Return True where an (H, W, C) image is not `colour`: one value, or one for each band."""
    values = colour if isinstance(colour, tuple) else (colour,) * pixels.shape[2]
    if pixels.dtype.kind in "iu":  # NumPy 2.0 can crash on an integer outside the dtype's range
        limits = np.iinfo(pixels.dtype)
        if not all(limits.min <= value <= limits.max for value in values):
            return np.ones(pixels.shape[:2], bool)
    result = np.zeros(pixels.shape[:2], bool)
    for band, value in enumerate(values):  # a band at a time keeps the temporaries small
        result |= pixels[..., band] != value
    return result


def has_data(pixels: NDArray[Any], nodata: float) -> Mask:
    """True except where every band equals ``nodata`` or, for NaN, where any band is NaN."""
    if not math.isnan(nodata):
        with np.errstate(over="ignore"):  # nodata may be beyond the range of the image's dtype
            return differs(pixels, nodata)
    inside = np.ones(pixels.shape[:2], bool)
    for band in np.moveaxis(pixels, 2, 0):
        inside &= ~np.isnan(band)
    return inside


def marked_inside(marks: NDArray[Any]) -> Mask:
    """True where no band of a stored (H, W, C) mask is zero."""
    return np.asarray(marks.all(axis=2))


def intersect(first: Mask | None, second: Mask) -> Mask:
    return second if first is None else first & second


def unmasked(image: Any) -> Mask | None:
    """Where no band of a masked array is masked; None for any other image."""
    if isinstance(image, np.ma.MaskedArray) and np.ma.getmask(image) is not np.ma.nomask:
        return ~differs(np.atleast_3d(np.ma.getmaskarray(image)), False)
    return None


def without_alpha(pixels: NDArray[Any], mask: Mask | None) -> tuple[NDArray[Any], Mask]:
    """The colours of RGBA pixels, and the mask less those that are transparent."""
    return pixels[..., :3], intersect(mask, pixels[..., 3] != 0)


def check_region(height: int, width: int, name: str) -> None:
    """Refuse a mask that spans nothing, or too little."""
    if not height:
        raise ImageError(
            f"{name} has no pixel inside its mask. A mask is True inside; transparent, "
            "masked and nodata pixels are outside."
        )
    if min(height, width) < MIN_SIDE:
        raise ImageError(
            f"The region inside the mask of {name} spans {height} × {width} pixels; each side "
            f"must be at least {MIN_SIDE}. Use a larger region."
        )


def bounding_box(mask: Mask, name: str) -> tuple[slice, slice]:
    """The rows and columns that the mask spans. An empty or too small mask is refused."""
    down = _span(mask.any(axis=1))
    across = _span(mask[down].any(axis=0))
    check_region(down.stop - down.start, across.stop - across.start, name)
    return down, across


def _span(used: Any) -> slice:
    at = np.flatnonzero(used)
    return slice(at[0], at[-1] + 1) if at.size else slice(0, 0)


def crop(pixels: NDArray[Any], mask: Mask, name: str) -> tuple[NDArray[Any], Mask | None]:
    """Crop to the mask's bounding box. The mask becomes None if it fills the box."""
    box = bounding_box(mask, name)
    mask = mask[box]
    if mask.all():
        return pixels[box], None
    # Arrays made from Pillow's 1-bit images store True as 255, and the kernels read the bytes.
    return pixels[box], np.not_equal(mask.view(np.uint8), 0, order="C")
