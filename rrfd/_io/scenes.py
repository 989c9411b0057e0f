"""Images that stay where they are stored, and give the pixels of one box at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._utils.threads import spans
from .._utils.types import Box, Mask
from .arrays import as_array
from .georeferencing import Tag
from .masks import has_data, intersect, unmasked, without_alpha

Part = tuple[NDArray[Any], Mask | None]  # (H, W, C) pixels, and True where they are inside

_SCAN_SIDE = 2048


class Scene(ABC):
    """An upright image of ``shape`` (height, width, channels). It keeps no file open.

    ``masked`` says whether any pixel could be outside, and ``depth`` is as in ``Picture``.
    ``stores`` are the arrays and the paths that it reads, and ``geo_tags`` place it on the Earth.
    """

    shape: tuple[int, ...]
    stores: tuple[Any, ...]
    masked = False
    depth = 0
    geo_tags: tuple[Tag, ...] = ()

    @abstractmethod
    def read(self, box: Box) -> Part:
        """The pixels of a box that lies within the image, which must not be written to."""

    @property
    def paths(self) -> list[str]:
        return [store for store in self.stores if isinstance(store, str)]

    def boxes(self) -> Iterator[Box]:
        """Boxes of a bounded size that cover the image."""
        return product(*(spans(side, _SCAN_SIDE) for side in self.shape[:2]))


class ArrayScene(Scene):
    """An (H, W) or (H, W, C) array that can be sliced: NumPy, Zarr, Dask, HDF5 or xarray."""

    def __init__(self, array: Any, name: str, visible: Mask | None = None, depth: int = 0) -> None:
        self._array, self._name, self._visible, self.depth = array, name, visible, depth
        self.shape, self.stores = (*array.shape, 1)[:3], (array,)
        sample = getattr(array, "_meta", array)  # what a Dask array's chunks are like
        self.masked = visible is not None or isinstance(sample, np.ma.MaskedArray)

    def read(self, box: Box) -> Part:
        part = _fetch(self._array, box)
        pixels = np.atleast_3d(as_array(part, self._name))
        return pixels, unmasked(part) if self._visible is None else self._visible[box]


@dataclass
class RestrictedScene(Scene):
    """A scene within a mask and a nodata value. With ``alpha``, its fourth channel is a mask."""

    whole: Scene
    mask: Any
    nodata: float | None
    alpha: bool

    def __post_init__(self) -> None:
        whole = self.whole
        self.shape = (*whole.shape[:2], 3) if self.alpha else whole.shape
        self.depth, self.geo_tags = whole.depth, whole.geo_tags
        self.stores = (*whole.stores, self.mask)
        self.masked = whole.masked or self.alpha or not (self.mask is self.nodata is None)

    def read(self, box: Box) -> Part:
        pixels, mask = self.whole.read(box)
        if self.alpha:
            pixels, mask = without_alpha(pixels, mask)
        if self.mask is not None:
            mask = intersect(mask, np.ma.filled(np.asanyarray(_fetch(self.mask, box)), False))
        if self.nodata is not None:
            mask = intersect(mask, has_data(pixels, self.nodata))
        return pixels, mask


class SceneMask:
    """An image as a mask that can be sliced: black and transparent pixels are outside."""

    dtype = np.dtype(bool)

    def __init__(self, scene: Scene) -> None:
        self._scene, self.shape = scene, scene.shape[:2]

    def __getitem__(self, box: Box) -> Mask:
        pixels, visible = self._scene.read(box)
        return intersect(visible, np.asarray((pixels > 0).any(axis=2)))


def is_sliceable(array: Any) -> bool:
    """Whether it is an array of numbers whose parts can be read without the rest."""
    dtype, shape = getattr(array, "dtype", None), getattr(array, "shape", ())
    known = bool(shape) and all(isinstance(side, int | np.integer) for side in shape)
    numbers = isinstance(dtype, np.dtype) and not dtype.hasobject
    return known and numbers and hasattr(array, "__getitem__")


def outline(array: Any) -> NDArray[Any]:
    """An array of this one's shape and dtype that takes no memory, to be checked in its place."""
    return np.broadcast_to(np.zeros((), array.dtype), array.shape)


def _fetch(array: Any, box: Box) -> Any:
    part = array[box]
    return part.compute() if hasattr(part, "compute") else part  # NumPy would drop Dask's masks
