"""The samples in one box of a TIFF page, from just the tiles or strips that it touches."""

from __future__ import annotations

import math
import threading
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from .._utils.limits import MAX_SEGMENT_BYTES
from .._utils.types import Box
from .tiff_samples import corrected, interleaved, needs_rendering, rendered, segment_bytes

if TYPE_CHECKING:
    from tifffile import TiffPage

_SPARE_BYTES = 1 << 24  # of segments that the latest box did not need


class Segments:
    """Reads boxes of one of ``pages`` pages. It must be made while the page's file is open.

    The latest segments are kept, as the boxes along a row all need the same strips.
    """

    def __init__(self, page: TiffPage, pages: int) -> None:
        self._is_rendered = needs_rendering(page)
        self._page = page = page if self._is_rendered else corrected(page)
        self._is_plain = page.is_final
        self._decode = partial(page.decode, jpegtables=page.jpegtables, jpegheader=page.jpegheader)
        size = pages * segment_bytes(page)
        self._most, self._spare = max(MAX_SEGMENT_BYTES // size, 1), _SPARE_BYTES // size
        self._kept: dict[int, NDArray[Any]] = {}
        self._lock = threading.Lock()

    def read(self, file: BinaryIO, box: Box) -> NDArray[Any]:
        """The (H, W, C) samples of a box, as ``stored_samples`` or ``rendered`` gives them."""
        page = self._page
        assert page.dtype is not None
        with self._lock:
            if self._is_rendered:  # libtiff gives all of a page or nothing
                self._kept = self._kept or {0: rendered(page, file)}
                return self._kept[0][box]
            if self._is_plain:
                stored = page.dtype.newbyteorder(page.parent.byteorder)
                mapped = np.memmap(file, stored, "r", page.dataoffsets[0], page.shaped)
                return np.array(interleaved(mapped[:, :, box[0], box[1]]), page.dtype)
            return interleaved(self._assembled(file, *box))

    def _assembled(self, file: BinaryIO, rows: slice, columns: slice) -> NDArray[Any]:
        page = self._page
        planes, _, height, width, bands = page.shaped
        tall = page.tilelength if page.is_tiled else page.rowsperstrip
        wide = page.tilewidth if page.is_tiled else width
        down, across = math.ceil(height / tall), math.ceil(width / wide)
        places = {
            (plane * down + i) * across + j: (plane, to_rows, to_columns, of_rows, of_columns)
            for plane, (i, to_rows, of_rows), (j, to_columns, of_columns) in product(
                range(planes), _overlaps(rows, tall), _overlaps(columns, wide)
            )
        }
        unused = [index for index in self._kept if index not in places]
        for index in unused[: max(0, len(unused) - self._spare)]:
            del self._kept[index]
        shape = planes, 1, rows.stop - rows.start, columns.stop - columns.start, bands
        samples = np.empty(shape, page.dtype)
        for index, (plane, to_rows, to_columns, of_rows, of_columns) in places.items():
            segment = self._segment(file, index)
            part = page.nodata if segment is None else segment[:1, of_rows, of_columns]
            samples[plane, :, to_rows, to_columns] = part
        return samples

    def _segment(self, file: BinaryIO, index: int) -> NDArray[Any] | None:
        """A decoded tile or strip, or None if a sparse file omits it."""
        if index in self._kept:
            return self._kept[index]
        offset, count = self._page.dataoffsets[index], self._page.databytecounts[index]
        if not (offset and count):
            return None
        file.seek(offset)
        segment = self._decode(file.read(count), index)[0]
        if segment is not None and len(self._kept) < self._most:
            self._kept[index] = segment
        return segment


def _overlaps(side: slice, size: int) -> list[tuple[int, slice, slice]]:
    """Each segment along one side of a box: its number, and their overlap in the box and in it."""
    found = []
    for number in range(side.start // size, math.ceil(side.stop / size)):
        edge = number * size
        start, stop = max(side.start, edge), min(side.stop, edge + size)
        in_box = slice(start - side.start, stop - side.start)
        found.append((number, in_box, slice(start - edge, stop - edge)))
    return found
