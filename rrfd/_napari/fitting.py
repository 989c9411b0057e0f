"""From an image layer and a labels layer to a fitted segmenter and its map."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.layers import Image, Labels
from numpy.typing import NDArray

import rrfd

from .._io.sources import source


@dataclass(frozen=True, eq=False)
class Snapshot:
    """What one fit learns from. Painting may go on meanwhile, so the strokes are a copy."""

    pixels: Any
    strokes: NDArray[Any]
    path: str | None  # of the image's file


def snapshot_of(image: Image | None, strokes: Labels | None) -> Snapshot:
    """The layers as they are now, or a ValueError that tells the painter what is missing."""
    if image is None:
        raise ValueError("Open an image.")
    _check_flat(image)
    if strokes is None:
        raise ValueError("Add a labels layer, and paint each class in a number of its own.")
    _check_flat(strokes)
    _check_aligned(image, strokes)
    painted = np.array(strokes.data)
    numbers = painted[painted != 0]
    if not numbers.size or numbers.min() == numbers.max():
        raise ValueError("Paint at least two classes, each in a number of its own.")
    return Snapshot(image.data, painted, image.source.path)


def _check_flat(layer: Image | Labels) -> None:
    if layer.multiscale:
        raise ValueError(f"'{layer.name}' is multiscale. Paint on one level, or on a crop of one.")
    if layer.ndim != 2:
        raise ValueError(
            f"'{layer.name}' is a stack of shape {layer.data.shape}. Paint on one slice: "
            "right-click an image layer, and choose Split Stack."
        )


def _check_aligned(image: Image, strokes: Labels) -> None:
    """A stroke must label the pixels that it is seen to cover."""
    height, width = image.data.shape[:2]
    if strokes.data.shape != (height, width):
        raise ValueError(
            f"'{strokes.name}' is {strokes.data.shape[0]} × {strokes.data.shape[1]} pixels and "
            f"'{image.name}' is {height} × {width}. Paint on a labels layer of the image's size."
        )
    corners = [(0, 0), (0, width), (height, 0), (height, width)]
    seen_at = [image.world_to_data(strokes.data_to_world(corner)) for corner in corners]
    if not np.allclose(seen_at, corners, rtol=0, atol=0.5):
        raise ValueError(
            f"'{strokes.name}' does not lie on '{image.name}'. Give it the image's scale and "
            "position: right-click each layer to copy and to apply them."
        )


def fit_and_map(snapshot: Snapshot) -> tuple[rrfd.Segmenter, NDArray[Any]]:
    """A new segmenter, so that the last one can still be saved, and its map, with 0 outside."""
    pixels, mask = _as_rrfd_reads(snapshot.pixels, snapshot.path), None
    if pixels.shape[2:] == (4,):  # napari shows a fourth channel as alpha, whatever its values
        pixels, mask = pixels[..., :3], np.asarray(pixels[..., 3]) > 0
    segmenter = rrfd.Segmenter().fit([pixels], [snapshot.strokes], masks=[mask])
    return segmenter, np.ma.filled(segmenter.predict_map(pixels, mask=mask), 0)


def _as_rrfd_reads(pixels: Any, path: str | None) -> Any:
    """napari shows a min-is-white TIFF as stored. A saved model will be given its negative."""
    if path is None or pixels.ndim != 2 or not path.lower().endswith((".tif", ".tiff")):
        return pixels
    try:
        read = source(path).load()[0].squeeze()
    except rrfd.ImageError:
        return pixels
    negative = read.shape == pixels.shape and not np.ptp(np.add(read, pixels, dtype=float))
    return read if negative else pixels
