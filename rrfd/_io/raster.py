"""One image of any size, layout or storage, read a box at a time."""

from dataclasses import dataclass
from typing import Any, Self

from numpy.typing import NDArray

from .._utils.checks import check_count
from .._utils.types import Box, Mask
from .arrays import kernel_ready
from .downscaling import block_means, check_shrunk_size
from .masks import bounding_box
from .sources import Picture, source


@dataclass(frozen=True)
class Raster:
    """A large image: a shape, a mask, and the pixels of any box.

    ``shape`` is (height, width, channels) in the image's own pixels. ``height``, ``width`` and
    ``read`` are at the working scale, which is ``downscale`` times coarser.

    ``pixels`` and ``mask`` may hold only the box ``part`` of the image, as on a Dask worker.
    Other boxes still count from the corner of the whole image.
    """

    shape: tuple[int, ...]
    pixels: NDArray[Any]
    mask: Mask | None
    depth: int
    name: str
    downscale: int = 1
    part: Box | None = None

    @classmethod
    def open(
        cls, image: Any, mask: Any = None, nodata: float | None = None, downscale: int = 1
    ) -> Self:
        """Check an image and its mask, without cropping, converting or copying them."""
        downscale, given = check_count("downscale", downscale), source(image, mask, nodata)
        pixels, mask, depth = given.load()
        if mask is not None and mask.all():
            mask = None
        if mask is not None:
            bounding_box(mask, given.name)  # refuses a mask that leaves too little
        check_shrunk_size(pixels.shape, downscale, given.name)
        return cls(pixels.shape, pixels, mask, depth, given.name, downscale)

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
        factor = self.downscale
        box = tuple(slice(side.start * factor, side.stop * factor) for side in box)
        pixels, mask = self.pixels[self._within_part(box)], self.inside(box)
        if factor > 1:
            pixels, mask = block_means(pixels, mask, factor)
        mask = None if mask is None or mask.all() else mask
        return Picture(kernel_ready(pixels), mask, self.name, self.depth)

    def inside(self, box: Box) -> Mask | None:
        """The mask of a box in the image's own pixels, or None if the image has no mask."""
        return None if self.mask is None else self.mask[self._within_part(box)]

    def own_pixels(self, box: Box) -> Box:
        """Convert a box from the working scale to the image's own pixels.

        A box that reaches the far edge also takes the pixels that downscaling left over.
        """
        factor = self.downscale
        return tuple(
            slice(side.start * factor, size if side.stop == size // factor else side.stop * factor)
            for side, size in zip(box, self.shape, strict=False)
        )

    def _within_part(self, box: Box) -> Box:
        """Where a box of the whole image lies in ``pixels`` and ``mask``."""
        return box if self.part is None else relative(box, self.part)


def relative(box: Box, outer: Box) -> Box:
    """Where a box lies in one that holds it."""
    return tuple(
        slice(side.start - around.start, side.stop - around.start)
        for side, around in zip(box, outer, strict=True)
    )
