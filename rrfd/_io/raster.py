"""One image of any size, layout or storage, read a box at a time."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._utils.checks import check_count
from .._utils.limits import MIN_SIDE
from .._utils.types import Box, Mask
from .arrays import kernel_ready
from .downscaling import block_means, check_shrunk_size
from .masks import check_region
from .scenes import Part, RestrictedScene
from .sources import Picture, source


@dataclass(frozen=True)
class Raster:
    """A large image: a shape, and the pixels and the mask of any box. It keeps no file open.

    ``shape`` is (height, width, channels) in the image's own pixels. ``height``, ``width`` and
    ``read`` are at the working scale, which is ``downscale`` times coarser.

    ``scene`` may hold only the box ``part`` of the image, as on a Dask worker. Other boxes still
    count from the corner of the whole image.
    """

    shape: tuple[int, ...]
    scene: RestrictedScene
    depth: int
    name: str
    downscale: int = 1
    part: Box | None = None
    # A tile's mask is wanted again once it is drawn, and would take a second reading.
    _latest_mask: list[tuple[Box, Mask | None]] = field(
        default_factory=list, init=False, repr=False, compare=False
    )

    @classmethod
    def open(
        cls,
        image: Any,
        mask: Any = None,
        nodata: float | None = None,
        downscale: int = 1,
        *,
        indices: bool = False,
    ) -> Self:
        """Check an image and its mask. Arrays and TIFFs stay where they are; the rest is decoded.

        With ``indices`` it is a label image: a palette is not applied, and any share of the
        pixels may be outside.
        """
        downscale, given = check_count("downscale", downscale), source(image, mask, nodata)
        scene = given.scene(indices)
        raster = cls(scene.shape, scene, scene.depth, given.name, downscale)
        if scene.masked and not (indices or given.may_be_empty):
            raster._check_region()
        check_shrunk_size(scene.shape, downscale, given.name)
        return raster

    @property
    def height(self) -> int:
        return self.shape[0] // self.downscale

    @property
    def width(self) -> int:
        return self.shape[1] // self.downscale

    @property
    def channels(self) -> int:
        return self.shape[2]

    def read(self, box: Box) -> Picture:
        """The pixels and the mask of a box at the working scale."""
        pixels, mask = self.stored(self.own_pixels(box))
        if self.downscale > 1:
            pixels, mask = block_means(pixels, mask, self.downscale)
        mask = None if mask is None or mask.all() else mask
        return Picture(kernel_ready(pixels), mask, self.name, self.depth)

    def stored(self, box: Box) -> Part:
        """The pixels of a box in the image's own pixels and dtype, and their mask or None."""
        ends = (side.indices(size)[:2] for side, size in zip(box, self.shape, strict=False))
        box = tuple(slice(int(start), int(stop)) for start, stop in ends)
        pixels, mask = self.scene.read(box if self.part is None else relative(box, self.part))
        mask = None if mask is None or mask.all() else mask
        self._latest_mask[:] = [(box, mask)]
        return pixels, mask

    def inside(self, box: Box) -> Mask | None:
        """The mask of a box in the image's own pixels. None means that all of it is inside."""
        for held, mask in self._latest_mask[:]:
            if all(o.start <= i.start and i.stop <= o.stop for i, o in zip(box, held, strict=True)):
                return None if mask is None else mask[relative(box, held)]
        return self.stored(box)[1] if self.scene.masked else None

    def share_inside(self) -> float:
        """The share of the pixels that are inside. This reads all of an image that has a mask."""
        masks = (self.inside(box) for box in self.scene.boxes())
        outside = sum(mask.size - np.count_nonzero(mask) for mask in masks if mask is not None)
        area = self.shape[0] * self.shape[1]
        return float((area - outside) / area)

    def thinned(self, step: int) -> tuple[NDArray[Any], Mask]:
        """Every ``step``-th of the image's own rows and columns, and their mask."""
        shape = [-(-side // step) for side in self.shape[:2]]
        dtype = self.stored(np.s_[0:1, 0:1])[0].dtype
        pixels, inside = np.empty((*shape, self.channels), dtype), np.ones(shape, bool)
        for box in self.scene.boxes():
            (some, mask), (taken, place) = self.stored(box), thinning(box, step)
            pixels[place] = some[taken]
            inside[place] = True if mask is None else mask[taken]
        return pixels, inside

    def own_pixels(self, box: Box) -> Box:
        """Convert a box from the working scale to the image's own pixels.

        A box that reaches the far edge also takes the pixels that downscaling left over.
        """
        factor = self.downscale
        return tuple(
            slice(side.start * factor, size if side.stop == size // factor else side.stop * factor)
            for side, size in zip(box, self.shape, strict=False)
        )

    def _check_region(self) -> None:
        """Refuse a mask that leaves too little, reading only until it is known to leave enough."""
        used = [np.zeros(side, bool) for side in self.shape[:2]]
        spans = [0, 0]
        for box in self.scene.boxes():
            mask = self.inside(box)
            for axis, side in enumerate(box):
                used[axis][side] |= True if mask is None else mask.any(axis=1 - axis)
            spans = [int(np.ptp(np.flatnonzero(at))) + 1 if at.any() else 0 for at in used]
            if min(spans) >= MIN_SIDE:
                return
        check_region(spans[0], spans[1], self.name)


def relative(box: Box, outer: Box) -> Box:
    """Where a box lies in one that holds it."""
    return tuple(
        slice(side.start - around.start, side.stop - around.start)
        for side, around in zip(box, outer, strict=True)
    )


def thinning(box: Box, step: int) -> tuple[Box, Box]:
    """Where an image's every ``step``-th pixels lie in a box, and where they lie among them all."""
    return (
        tuple(slice(-side.start % step, None, step) for side in box),
        tuple(slice(-(-side.start // step), -(-side.stop // step)) for side in box),
    )
