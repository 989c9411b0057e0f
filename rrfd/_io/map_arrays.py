"""Writing a map into an array of the user's, a piece at a time."""

import os
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .legends import outside_value
from .map_files import Piece
from .scenes import Scene


class MapArray:
    """Checks that ``out`` can hold the map of a scene, and then fills it.

    ``values`` is what a pixel holds for each class, or None if it may hold any of ``dtype``.
    """

    def __init__(
        self,
        out: Any,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        values: NDArray[Any] | None,
        scene: Scene,
    ) -> None:
        if isinstance(out, list | dict) or not hasattr(out, "__setitem__"):
            raise TypeError(
                f"out is of type {type(out).__name__}; it must be a path, or an array that takes a "
                "slice assignment, such as a NumPy, memory-mapped or Zarr array."
            )
        if tuple(getattr(out, "shape", shape)) != shape:
            raise ValueError(f"out has shape {tuple(out.shape)}; it must have the map's, {shape}.")
        if isinstance(out, np.ndarray) and not out.flags.writeable:
            raise ValueError("out is read-only; open it for writing.")
        own = out.dtype if isinstance(getattr(out, "dtype", None), np.dtype) else dtype
        if not _holds(own, dtype, values):
            raise ValueError(f"out has dtype {own}, which cannot hold this map; use {dtype}.")
        if any(_overlap(out, store) for store in scene.stores if store is not None):
            raise ValueError(
                "out shares its storage with the image or its mask, which the map would overwrite "
                "while they are read; give it an array of its own."
            )
        self._out, self._dtype, self._takes_masks = out, own, isinstance(out, np.ma.MaskedArray)
        self._outside = partial(outside_value, own, () if values is None else values.tolist())
        if scene.masked and not self._takes_masks:
            self._outside()  # refuses a dtype with no value to spare

    def put(self, piece: Piece) -> None:
        values = piece.values.astype(self._dtype, copy=False)
        if piece.inside is not None and self._takes_masks:
            values = np.ma.MaskedArray(values)
            values[~piece.inside] = np.ma.masked
        elif piece.inside is not None:
            values[~piece.inside] = self._outside()
        self._out[piece.box] = values


def _holds(own: np.dtype[Any], dtype: np.dtype[Any], values: NDArray[Any] | None) -> bool:
    if values is None:
        return bool(own.kind == dtype.kind == "f" or np.can_cast(dtype, own))
    try:
        with np.errstate(all="ignore"):
            return bool(values.astype(own).tolist() == values.tolist())
    except (TypeError, ValueError, OverflowError):  # text that is no number
        return False


def _overlap(out: Any, store: Any) -> bool:
    in_memory = isinstance(out, np.ndarray) and isinstance(store, np.ndarray)
    if in_memory and np.shares_memory(out, store):
        return True
    place = _place(out)
    return out is store or (place is not None and place == _place(store))


def _place(store: Any) -> str | None:
    """Where a path, a memory-mapped array or a Zarr array is stored."""
    while isinstance(store, np.ndarray):
        store = getattr(store, "filename", None) or store.base
    if isinstance(store, str | os.PathLike):
        return os.path.realpath(os.fspath(store))
    return str(store.store_path) if hasattr(store, "store_path") else None
