"""One image of any size, layout or storage, read a tile at a time at its working scale."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .downscaling import block_means, check_shrunk_size
from .images import Mask, Picture, kernel_ready, source
from .local import HALO, cell_sums, plane_centres
from .projection import Floats, make_batch

Cuts = NDArray[np.int64]
Box = tuple[slice, ...]

TILE_BYTES = 128 << 20  # of cell sums
TILE_SIDE = 2048  # in the image's own pixels


@dataclass(frozen=True)
class Canvas:
    """``pixels`` and ``mask`` may be just the part of an image of ``shape`` from ``origin`` on."""

    pixels: NDArray[Any]
    mask: Mask | None
    depth: int
    name: str
    downscale: int
    shape: tuple[int, ...]
    origin: tuple[int, int] = (0, 0)

    @classmethod
    def open(cls, image: Any, mask: Any, nodata: float | None, downscale: int) -> "Canvas":
        opened = source(image, mask, nodata)
        pixels, mask, depth = opened.open_whole()
        check_shrunk_size(pixels.shape, downscale, opened.name)
        return cls(pixels, mask, depth, opened.name, downscale, pixels.shape)

    @property
    def height(self) -> int:
        return self.shape[0] // self.downscale

    @property
    def width(self) -> int:
        return self.shape[1] // self.downscale

    @property
    def channels(self) -> int:
        return self.shape[2]

    def local(self, box: Box) -> Box:
        """Where a box of the whole image lies in ``pixels``."""
        return tuple(
            slice(s.start - at, s.stop - at) for s, at in zip(box, self.origin, strict=True)
        )

    def read(self, top: int, bottom: int, left: int, right: int) -> Picture:
        k = self.downscale
        box = self.local(np.s_[top * k : bottom * k, left * k : right * k])
        pixels, mask = self.pixels[box], None if self.mask is None else self.mask[box]
        if k > 1:
            pixels, mask = block_means(pixels, mask, k)
        return Picture(
            kernel_ready(pixels),
            None if mask is None or mask.all() else mask,
            self.name,
            self.depth,
        )

    def cells(self, ys: Cuts, xs: Cuts, n_jobs: int | None) -> tuple[Floats, Floats]:
        """The local key's sums between the cuts, and the centres that they are measured from."""
        top, left = max(0, ys[0] - HALO), max(0, xs[0] - HALO)
        tile = self.read(top, min(self.height, ys[-1] + HALO), left, min(self.width, xs[-1] + HALO))
        batch = make_batch([tile])
        return cell_sums(batch, ys - top, xs - left, n_jobs), plane_centres(batch)[0]
