"""Writing a map to a file."""

from pathlib import Path
from typing import Any

import numpy as np

from .._utils.checks import check_count, check_flag
from .._utils.outputs import write_output
from .._utils.types import StrPath
from .marks import MARKED, pillow_mark

_PILLOW_FORMATS = {".png": "png", ".tif": "tiff", ".tiff": "tiff"}


def check_map_path(path: StrPath) -> str:
    """Return the path's suffix, if it names a format that keeps numbers exact."""
    suffix = Path(path).suffix.lower()
    if suffix not in (*_PILLOW_FORMATS, ".npy"):
        raise ValueError(f"{path} must end in .png, .tif or .npy, which keep numbers exact.")
    return suffix


def write_map(
    indices: Any, path: StrPath, n_classes: int | None = None, *, force: bool = False
) -> None:
    """Write a map of class numbers to a PNG, TIFF or ``.npy`` file.

    The file appears whole or not at all. It has 8 bits a pixel for up to 255 classes, and 16 for
    more. Masked pixels hold the largest number that fits: 255 or 65535.

    Parameters
    ----------
    indices : array of int, of shape (height, width)
        Numbers from 0, from :func:`rrfd.segment` or from ``predict_map(output="indices")``.
    path : str or path-like
        Its suffix chooses the format.
    n_classes : int, optional
        Give it so that all the maps of one model have the same bits a pixel. By default it is one
        more than the largest number in the map.
    force : bool, default False
        Replace whatever file is there. Otherwise only an empty one is replaced, or a map or figure
        with rrfd's mark. PNG and TIFF maps get that mark; ``.npy`` has no room for it.

    Raises
    ------
    FileExistsError
        If another file is there, and ``force`` is not set.
    ValueError
        If the suffix is another, or the map does not hold class numbers.

    Examples
    --------
    >>> write_map(np.eye(16, dtype=int), "diagonal.npy")
    >>> np.load("diagonal.npy").dtype
    dtype('uint8')
    """
    suffix, indices = check_map_path(path), np.ma.asarray(indices)
    if indices.ndim != 2 or indices.dtype.kind not in "iub":
        raise ValueError(
            f"The map is {indices.dtype} of shape {indices.shape}; it must hold a class number for "
            'each pixel, as predict_map(output="indices") gives.'
        )
    least, most = (int(np.ma.filled(bound, 0)) for bound in (indices.min(), indices.max()))
    count = most + 1 if n_classes is None else check_count("n_classes", n_classes)
    if not 0 <= least <= most < count < 1 << 16:
        raise ValueError(
            f"The map's numbers run from {least} to {most}, for {count} classes; they must count "
            "the classes from 0, and there can be at most 65,535."
        )
    dtype = np.uint8 if count < 256 else np.uint16
    plain = np.ma.filled(indices.astype(dtype), np.iinfo(dtype).max)
    with write_output(path, MARKED, check_flag("force", force)) as file:
        if suffix == ".npy":
            np.save(file, plain)
        else:
            from PIL import Image

            format = _PILLOW_FORMATS[suffix]
            Image.fromarray(plain).save(file, format, **pillow_mark(format))
