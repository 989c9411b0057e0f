"""Writing a map to a file."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._utils.checks import check_count, check_flag
from .._utils.limits import MAX_PIXELS
from .._utils.outputs import check_apart, write_output
from .._utils.types import Box, Mask, StrPath
from .georeferencing import Tag
from .legends import Legend
from .marks import MARKED, pillow_mark
from .masks import unmasked
from .sources import source
from .tiff_maps import write_tiff


class Piece(NamedTuple):
    """A box of a map, its values, and where they are inside the mask (None for everywhere)."""

    box: Box
    values: NDArray[Any]
    inside: Mask | None


class MapPage(NamedTuple):
    """One map, as pieces that cover it row by row, and its place on the Earth."""

    pieces: Iterable[Piece]
    geo_tags: tuple[Tag, ...] = ()


def check_map_path(path: StrPath, stack: bool = False) -> str:
    """Return the path's suffix, if it names a format that keeps numbers exact."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".png", ".tif", ".tiff", ".npy"):
        raise ValueError(f"{path} must end in .png, .tif or .npy, which keep numbers exact.")
    if stack and suffix == ".png":
        raise ValueError(f"{path} cannot hold a stack; write a .tif or .npy file.")
    return suffix


def write_map(
    indices: Any,
    path: StrPath,
    n_classes: int | None = None,
    *,
    classes: Any = None,
    like: Any = None,
    force: bool = False,
) -> None:
    """Write a map of class numbers to a PNG, TIFF or ``.npy`` file.

    The file appears whole or not at all. It has 8 bits a pixel for up to 255 classes, and 16 for
    more. Masked pixels hold the largest number that fits and is no class: usually 255 or 65535.
    A TIFF declares that number as nodata, and has a colour table and the classes' names.

    Parameters
    ----------
    indices : array of int, of shape (height, width)
        Numbers from 0, from :func:`rrfd.segment` or from ``predict_map(output="indices")``; or
        the numbers that ``classes`` names.
    path : str or path-like
        Its suffix chooses the format.
    n_classes : int, optional
        Give it, or ``classes``, so that all the maps of one model have the same bits a pixel. By
        default it is one more than the largest number in the map.
    classes : sequence or mapping, optional
        The name of each index, such as a classifier's ``classes_``; or a mapping from any whole
        numbers to their names.
    like : path, optional
        The image that was mapped. A TIFF map takes over its coordinate system and transform.
    force : bool, default False
        Replace whatever file is there, except ``like``. Otherwise only an empty one is replaced,
        or a map or figure with rrfd's mark. PNG and TIFF maps get that mark; ``.npy`` has no room
        for it.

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
    check_map_path(path)
    indices = np.ma.asarray(indices)
    if indices.ndim != 2 or indices.dtype.kind not in "iub":
        raise ValueError(
            f"The map is {indices.dtype} of shape {indices.shape}; it must hold a class number for "
            'each pixel, as predict_map(output="indices") gives.'
        )
    legend, geo_tags = _legend(indices, n_classes, classes), tuple[Tag, ...]()
    if like is not None:
        scene = source(like, name="like").scene()
        if scene.shape[:2] != indices.shape:
            raise ValueError(
                f"The map has shape {indices.shape}, but like has {scene.shape[:2]}; give the "
                "image that was mapped."
            )
        check_apart([path], scene.paths)
        geo_tags = scene.geo_tags
    whole = Piece(tuple(slice(0, side) for side in indices.shape), indices.data, unmasked(indices))
    force = check_flag("force", force)
    write_pages([MapPage([whole], geo_tags)], path, indices.shape, legend, force)


def _legend(indices: "np.ma.MaskedArray[Any, Any]", n_classes: int | None, classes: Any) -> Legend:
    if isinstance(classes, Mapping):
        if strange := np.setdiff1d(indices.compressed(), list(classes)).tolist():
            raise ValueError(f"The map holds {strange[0]}, which classes does not name; add it.")
        return Legend.of_classes(classes, classes.values())
    least, most = (int(np.ma.filled(bound, 0)) for bound in (indices.min(), indices.max()))
    count = most + 1 if n_classes is None else check_count("n_classes", n_classes)
    names = range(count) if classes is None else classes
    if not 0 <= least <= most < len(names) < 1 << 16:
        raise ValueError(
            f"The map's numbers run from {least} to {most}, for {len(names)} classes; they must "
            "count the classes from 0, and there can be at most 65,535. For other numbers, give "
            "classes as a mapping from each to its name."
        )
    return Legend.of_classes(range(len(names)), names)


def write_pages(
    pages: Iterable[MapPage],
    path: StrPath,
    shape: tuple[int, ...],
    legend: Legend,
    force: bool | None,
) -> None:
    """Write a map of ``shape`` (height, width), or a stack of (pages, height, width).

    Only a row of pieces is held at a time, except for a PNG. The file appears whole or not at all.
    """
    suffix, (height, width) = check_map_path(path, len(shape) == 3), shape[-2:]
    if suffix == ".png" and (legend.colour_table() is None or height * width > MAX_PIXELS):
        raise ValueError(
            f"{path} cannot hold this map: a PNG takes numbers from 0 to 65,535, and at most "
            f"{MAX_PIXELS:,} pixels. Write a .tif file."
        )
    banded = ((_bands(page.pieces, width, legend), page.geo_tags) for page in pages)
    bands = (band for some, _ in banded for band in some)
    with write_output(path, MARKED, force) as file:
        if suffix == ".npy":
            _write_npy(file, bands, shape, legend)
        elif suffix == ".png":
            from PIL import Image

            image = Image.fromarray(np.concatenate(list(bands)))
            image.save(file, "png", transparency=legend.nodata, **pillow_mark("png"))
        else:
            write_tiff(file, banded, (1, *shape)[-3:], legend)


def _bands(pieces: Iterable[Piece], width: int, legend: Legend) -> Iterator[NDArray[Any]]:
    """Join each row of pieces, as the file holds them."""
    for (_, columns), values, inside in pieces:
        if columns.start == 0:
            band = np.empty((len(values), width), legend.dtype)
        band[:, columns] = values
        if inside is not None:
            band[:, columns][~inside] = legend.nodata
        if columns.stop == width:
            yield band
            del band  # before the next one is made


def _write_npy(
    file: IO[bytes], bands: Iterable[NDArray[Any]], shape: tuple[int, ...], legend: Legend
) -> None:
    header = {"descr": legend.dtype.str, "fortran_order": False, "shape": tuple(map(int, shape))}
    np.lib.format.write_array_header_1_0(file, header)
    file.writelines(band.data for band in bands)
