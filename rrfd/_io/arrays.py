"""Checking that an array is an image, and converting it for the kernels."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._utils.errors import ImageError
from .._utils.limits import (
    MAX_CHANNELS,
    MAX_PIXELS,
    MAX_SCENE_PIXELS,
    MAX_SCENE_SIDE,
    MAX_SIDE,
    MIN_SIDE,
)

_KERNEL_DTYPES = frozenset(map(np.dtype, (np.uint8, np.uint16, np.float32, np.float64)))
_WRAP = "To pass one image, put it in a list: [image]."


def check_size(height: int, width: int, channels: int, name: str, tiled: bool = False) -> None:
    """Raise `ImageError` unless an image of this size is within the stated limits.

    They are wider for one that is ``tiled``: read a tile at a time.
    """
    if height < MIN_SIDE or width < MIN_SIDE:
        raise ImageError(
            f"{name} is {height} × {width} pixels; each side must be at least {MIN_SIDE}."
        )
    side, area = (MAX_SCENE_SIDE, MAX_SCENE_PIXELS) if tiled else (MAX_SIDE, MAX_PIXELS)
    if max(height, width) > side or height * width > area:
        raise ImageError(
            f"{name} is {height} × {width} pixels; the limits are {side:,} a side and "
            f"{area:,} in all. Reduce it or cut it into tiles."
        )
    if not 1 <= channels <= MAX_CHANNELS:
        raise ImageError(
            f"{name} has {channels} channels; it must have 1 to {MAX_CHANNELS}. "
            "Pass an (H, W, C) array of the bands that matter."
        )


def as_array(image: Any, name: str) -> NDArray[Any]:
    try:
        array = np.asarray(image)
    except (TypeError, ValueError, RuntimeError) as error:  # ragged lists, tensors on a GPU
        raise ImageError(f"{name} cannot be turned into a NumPy array: {error}") from error
    if array.ndim == 0:
        raise ImageError(
            f"{name} is of type {type(image).__name__}; it must be an array, a path or a "
            "Pillow image."
        )
    return array


def as_pixels(array: NDArray[Any], name: str, tiled: bool = False) -> NDArray[Any]:
    """Check an array's shape and dtype, and view it as (H, W, C)."""
    shape = array.shape
    if len(shape) == 2:
        array = array[:, :, None]
    elif len(shape) != 3:
        fix = _WRAP if len(shape) < 2 else "Pass a stack of images as it is, not inside a list."
        raise ImageError(f"{name} has shape {shape}; an image is (H, W) or (H, W, C). {fix}")
    elif 1 <= shape[0] <= MAX_CHANNELS < shape[2] or 1 <= shape[0] < MIN_SIDE <= shape[2]:
        raise ImageError(
            f"{name} has shape {shape}, which looks like channels first; an image is (H, W, C). "
            "Use np.moveaxis(image, 0, -1), or np.moveaxis(images, 1, -1) for a stack."
        )
    height, width, channels = array.shape
    check_size(height, width, channels, name, tiled)
    if array.dtype.kind in "uifb":
        return array
    # pandas gives object arrays for its nullable dtypes.
    types = set(map(type, array.flat)) if array.dtype == object else set()
    if types and all(issubclass(kind, numbers.Real) for kind in types):
        return array.astype(np.float64)
    fix = "Pass np.abs(image) or image.real." if array.dtype.kind == "c" else "Convert it first."
    raise ImageError(
        f"{name} has dtype {array.dtype}; pixels must be real numbers or booleans. {fix}"
    )


def kernel_ready(array: NDArray[Any]) -> NDArray[Any]:
    """A real or boolean array as the kernels take it; the array itself if it is already so.

    That is C-contiguous, aligned and in native byte order, as uint8, uint16, float32 or float64.
    """
    dtype, flags = array.dtype, array.flags
    if dtype in _KERNEL_DTYPES and flags.c_contiguous and flags.aligned:
        # After a byte swap, a native dtype may spell out its order, which the kernels refuse.
        return array if dtype.byteorder in "=|" else array.view(dtype.type)
    dtype = np.dtype(dtype.type)
    if dtype.kind == "b":
        dtype = np.dtype(np.uint8)
    elif dtype not in _KERNEL_DTYPES:
        dtype = np.dtype(np.float32 if dtype.itemsize <= 2 else np.float64)
    with np.errstate(over="ignore"):  # make_batch reports infinities, with the image's name
        return np.array(array, dtype, order="C")
