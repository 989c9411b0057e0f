"""A sample of the labelled pixels of some label images, each with the stroke that it belongs to."""

from collections import Counter
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from .._core import kernels
from .._io.masks import differs
from .._io.raster import Raster
from .._utils.errors import ImageError
from .._utils.types import Box, Codes, Mask

_PER_CLASS = 4096
_IN_ALL = 1 << 16
# A region wider than this is cut into squares of this side, so that a part can be held out.
_PIECE_SIDE = 128

# ``draw`` is a random number. Of each class, the pixels with the least are kept.
SAMPLE = np.dtype(
    [*((name, np.int64) for name in ("label", "image", "y", "x", "piece")), ("draw", np.float32)]
)


class Strokes:
    """A sample of labelled pixels. That of one image is collected a tile at a time.

    ``areas`` counts each class's pixels, and ``extent`` all those of the tiles that have labels.
    """

    def __init__(self) -> None:
        self.areas: Counter[int] = Counter()
        self.sample = np.empty(0, SAMPLE)
        self.extent = self._pieces = 0

    @classmethod
    def of(cls, number: int, image: Raster, labels: Raster, unlabelled: int | None) -> Self:
        """Sample the labelled pixels that lie inside the mask of the image of this number."""
        check_label_size(labels, image)
        strokes, random = cls(), np.random.default_rng(number)
        for box in image.scene.boxes():
            values, labelled = read_labels(labels, box, unlabelled)
            inside = image.inside(box) if labelled.any() else None
            if inside is not None:
                labelled &= inside
            if labelled.any():
                tile = cls._of_tile(values, labelled, random, labels.name)
                tile.extent = labelled.size if inside is None else int(inside.sum())
                tile.sample["image"] = number
                tile.sample["y"] += box[0].start
                tile.sample["x"] += box[1].start
                strokes.absorb(tile, labels.name)
        return strokes

    def absorb(self, other: "Strokes", name: str) -> None:
        """Take over the pixels of another, which are from the label image ``name``."""
        self.areas.update(other.areas)
        check_class_count(len(self.areas), name)
        if len(other.sample):
            other.sample["piece"] += self._pieces
            self.sample = _least_drawn(np.concatenate([self.sample, other.sample]))
        self.extent, self._pieces = self.extent + other.extent, self._pieces + other._pieces

    @classmethod
    def _of_tile(
        cls, values: NDArray[Any], labelled: Mask, random: np.random.Generator, name: str
    ) -> Self:
        tile, places = cls(), np.flatnonzero(labelled)
        numbers = values.ravel()[places]
        classes, counts = np.unique(numbers, return_counts=True)
        check_class_count(len(classes), name)
        tile.areas.update(dict(zip(map(int, classes), counts.tolist(), strict=True)))
        draws = random.random(len(places), np.float32)
        # Most of a large class cannot be among its least drawn.
        kept = draws * counts[np.searchsorted(classes, numbers)] < 1.1 * _PER_CLASS
        tile.sample = found = np.empty(np.count_nonzero(kept), SAMPLE)
        found["label"], found["draw"] = numbers[kept], draws[kept]
        found["y"], found["x"] = np.divmod(places[kept], values.shape[1])
        found["piece"] = _pieces(places, kept, labelled.shape)
        tile._pieces = int(found["piece"].max()) + 1
        return tile


def check_label_size(labels: Raster, image: Raster) -> None:
    if labels.shape[:2] != image.shape[:2]:
        raise ImageError(
            f"{labels.name} is {labels.shape[0]} × {labels.shape[1]} pixels and {image.name} "
            f"is {image.shape[0]} × {image.shape[1]}; a label image must be its image's size."
        )


def check_class_count(count: int, name: str) -> None:
    """Refuse too many different numbers, the latest of which are in the label image ``name``."""
    if count > kernels.MAX_CLASSES:
        raise ImageError(
            f"With {name}, the labels hold {count:,} different numbers, past the "
            f"limit of {kernels.MAX_CLASSES} classes. Give each class one number, not each "
            "object, and save label images without loss, as PNG or TIFF."
        )


def read_labels(labels: Raster, box: Box, unlabelled: int | None) -> tuple[NDArray[Any], Mask]:
    """The numbers in a box of a label image, and where they name a class."""
    pixels, inside = labels.stored(box)
    values = pixels[..., 0]
    labelled = np.ones(values.shape, bool) if unlabelled is None else differs(pixels, unlabelled)
    if inside is not None:
        labelled &= inside
    if values.dtype.kind == "f":
        labelled &= ~np.isnan(values)
    if labels.channels > 1 and (pixels[labelled] != values[labelled, None]).any():
        raise ImageError(
            f"{labels.name} is in colour, and a label image holds one number a pixel. Save it as "
            "a grey or a palette image, or turn each colour into a number."
        )
    if values.dtype.kind == "f":
        numbers = values[labelled].astype(np.float64)
        if (odd := (numbers != np.rint(numbers)) | (np.abs(numbers) > 2.0**53)).any():
            raise ImageError(
                f"{labels.name} holds {numbers[odd][0]:g}, and a label image holds whole numbers. "
                "If it was resized, do that again with nearest-neighbour interpolation."
            )
    return values, labelled


def _pieces(places: Codes, kept: Mask, shape: tuple[int, ...]) -> Codes:
    """Number the stroke, or the part of a large region, that each kept labelled pixel lies in."""
    ys, xs = np.divmod(places[kept], shape[1])
    count, region = _regions(places + places // shape[1], shape[1] + 1, kept)
    parts, side = [], max(shape)
    for at in (ys, xs):
        first = np.full(count, side)
        np.minimum.at(first, region, at)
        parts.append((at - first[region]) // _PIECE_SIDE)
    return np.unique((region * side + parts[0]) * side + parts[1], return_inverse=True)[1]


def _regions(places: Codes, pitch: int, asked: Mask) -> tuple[int, Codes]:
    """How many regions of touching pixels there are, and the one that each asked pixel is in.

    The rising ``places`` count through rows ``pitch`` apart, which end in a gap. Joining their runs
    is far quicker than labelling a whole tile, which is nearly empty if it holds strokes.
    """
    breaks = np.flatnonzero(np.diff(places) > 1)
    starts, ends = places[np.r_[0, breaks + 1]], places[np.r_[breaks, -1]]
    first = np.searchsorted(ends, starts + pitch - 1)
    counts = np.searchsorted(starts, ends + pitch + 1, "right") - first
    offsets = np.r_[0, counts.cumsum()]
    below = np.arange(offsets[-1]) + (first - offsets[:-1]).repeat(counts)
    links = csr_array((np.ones(len(below), bool), below, offsets), (len(starts), len(starts)))
    count, regions = connected_components(links, directed=False)
    return count, regions[np.searchsorted(ends, places[asked])].astype(np.intp)


def _least_drawn(sample: NDArray[np.void]) -> NDArray[np.void]:
    """The rows that each class keeps, sorted by class and then by draw."""
    sample = sample[np.lexsort([sample["draw"], sample["label"]])]
    ranks = rank_in_class(sample["label"])
    return sample[ranks < min(_PER_CLASS, _IN_ALL // int(np.sum(ranks == 0)))]


def rank_in_class(labels: NDArray[Any]) -> Codes:
    """How many of these sorted labels come before each and equal it."""
    return np.arange(len(labels)) - np.searchsorted(labels, labels)
