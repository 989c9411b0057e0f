"""A TIFF, or each slice of one, as a scene."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from .._utils.errors import ImageError
from .._utils.types import Box
from .decoded import ORIENTATION_TAG, Decoded, is_neutral, turned
from .files import TIFF_MAGIC, mask_file, named_errors, opened
from .georeferencing import geo_tags
from .masks import as_mask, intersect, marked_inside
from .scenes import Part, Scene
from .snapshots import file_version
from .tiff_files import PlaneMeaning
from .tiff_pages import Plane, only_plane, stacked_planes
from .tiff_segments import Segments

if TYPE_CHECKING:
    from tifffile import TiffFile


def is_tiff(path: str, name: str) -> bool:
    with opened(path, name) as (file, _):
        return file.read(4) in TIFF_MAGIC


def tiff_scene(path: str, name: str, indices: bool = False) -> Scene:
    """The one picture of a TIFF. ``indices`` is as in ``files.read``."""
    with _parsed(path, name) as tiff:
        scene = _TiffScene(path, only_plane(tiff, name), name, indices)
    scene.drop_unused_colour()
    return scene


def tiff_slices(path: str, name: str) -> tuple[int, Callable[[], Iterator[Scene]]]:
    """The number of slices in a TIFF, and a function that opens one after another."""
    if not is_tiff(path, name):
        raise ImageError(f"{name} is not a TIFF, so it has no pages to take as slices.")

    def scenes() -> Iterator[Scene]:
        with _parsed(path, name) as tiff:
            for number, plane in enumerate(stacked_planes(tiff, name), 1):
                yield _TiffScene(path, plane, f"Slice {number} of {name}", False)

    shapes = [scene.shape for scene in scenes()]
    if odd := [number for number, shape in enumerate(shapes) if shape != shapes[0]]:
        raise ImageError(
            f"Slice {odd[0] + 1} of {name} has shape {shapes[odd[0]]}, but the first has "
            f"{shapes[0]}. The slices of a stack must be alike; save the others apart."
        )
    return len(shapes), scenes


@contextmanager
def _parsed(path: str, name: str) -> Iterator[TiffFile]:
    from tifffile import TiffFile

    with named_errors(name), opened(path, name) as (file, _), TiffFile(file) as tiff:
        yield tiff


class _TiffScene(Scene):
    """One plane of a TIFF. The file must be open at first, and is opened again for each box."""

    def __init__(self, path: str, plane: Plane, name: str, indices: bool) -> None:
        self._path, self._name = os.path.join(os.getcwd(), path), name
        self._version, page = file_version(os.stat(path)), plane.pages[0]
        self._meaning = PlaneMeaning(plane, page.parent.filehandle.size, name, indices, tiled=True)
        self._segments = [Segments(page, len(plane.pages)) for page in plane.with_mask()]
        self._orientation = page.tags.valueof(ORIENTATION_TAG)
        self.geo_tags = geo_tags(page, self._orientation)
        # The stored row and the stored column of each upright pixel.
        self._places = [
            turned(at, self._orientation)
            for at in np.broadcast_arrays(*np.ogrid[: page.imagelength, : page.imagewidth])
        ]
        sample = self._decoded(np.s_[0:1, 0:1]) if self._meaning.is_rendered else None
        pixels, visible, self.depth = sample or self._meaning.of_blank()
        self.shape = (*self._places[0].shape, pixels.shape[2])
        self.stores, self._marks = (), None
        if beside := mask_file(path, name):
            self._marks = tiff_scene(*beside)
            as_mask(np.broadcast_to(True, self._marks.shape[:2]), self.shape[:2], name)
        self.masked = visible is not None or self._marks is not None

    def drop_unused_colour(self) -> None:
        """Keep one channel if the colours in use are all grey, as ``read_tiff`` does."""
        neutral = (is_neutral(self._decoded(box).pixels) for box in self.boxes())
        if self._meaning.has_colour_table and all(neutral):
            self.shape = (*self.shape[:2], 1)

    def read(self, box: Box) -> Part:
        pixels, visible, _ = self._decoded(box)
        if self._marks is not None:
            visible = intersect(visible, marked_inside(self._marks.read(box)[0]))
        return pixels[..., : self.shape[2]], visible

    def _decoded(self, box: Box) -> Decoded:
        ends = (at[box][[0, -1], [0, -1]].tolist() for at in self._places)
        stored = tuple(slice(min(pair), max(pair) + 1) for pair in ends)
        with named_errors(self._name), opened(self._path, self._name) as (file, _):
            if file_version(os.fstat(file.fileno())) != self._version:
                raise ImageError(f"{self._name} changed while it was being read; try again.")
            return self._meaning.of([segments.read(file, stored) for segments in self._segments])
