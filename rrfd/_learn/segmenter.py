"""A fitted segmenter: a class for each pixel, from a small network on its features."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core import kernels
from .._io.channels import common_channels
from .._io.raster import Raster, relative
from .._io.sources import Source
from .._scenes.brightness import Scaling
from .._scenes.drawing import Drawing
from .._scenes.exposure import Exposures
from .._scenes.filters import gaussian_taps
from .._scenes.painting import Painter
from .._scenes.pixel_features import Network, PixelFeatures
from .._scenes.walk import CellGrid, Tile
from .._utils.threads import run_all, spans
from .._utils.types import Vectors


@dataclass(frozen=True)
class PixelClassifier:
    """The network's probabilities are smoothed by a Gaussian of deviation ``smoothing``.

    With ``alpha``, a fourth of four channels is read as transparency.
    """

    classes: NDArray[Any]
    features: PixelFeatures
    exposures: Exposures
    network: Network
    smoothing: float
    held_out_score: float
    downscale: int
    alpha: bool

    @property
    def parameters(self) -> dict[str, Any]:
        """The estimator's parameters that fitting fixed."""
        return {
            "illumination": self.exposures.illumination,
            "oriented": self.features.oriented,
            "downscale": self.downscale,
        }

    def open(self, image: Source) -> Raster:
        return Raster.open(image.with_alpha(self.alpha), downscale=self.downscale)

    def drawing(self, raster: Raster, output: str) -> Drawing:
        """This model's map of a raster."""
        common_channels([raster.channels, self.features.channels])
        painter, taps = Painter(self.classes, output), gaussian_taps(self.smoothing)
        grid = self.features.grid(raster, len(taps) // 2, len(self.classes))
        draw = partial(self._draw, self.exposures.of(raster), taps, painter.values)
        return Drawing(grid, painter.dtype, painter.pixel_shape, draw, painter.values, self.classes)

    def _draw(
        self,
        exposure: Scaling,
        taps: Vectors,
        values: NDArray[Any] | None,
        grid: CellGrid,
        tile: Tile,
        out: NDArray[Any],
        n_jobs: int | None,
    ) -> None:
        """Give each pixel of a tile its class's value or, with no values, its probabilities."""
        core, radius = grid.working(tile.core), len(taps) // 2
        box = tuple(
            slice(max(side.start - radius, cuts[0]), min(side.stop + radius, cuts[-1]))
            for side, cuts in zip(core, tile.cuts, strict=True)
        )
        votes = self.features.probabilities(tile, exposure, self.network, box, n_jobs)
        down, across = relative(core, box)
        height, width = down.stop - down.start, across.stop - across.start

        def strip(rows: slice) -> None:
            corner, count = (down.start + rows.start, across.start), rows.stop - rows.start
            found = kernels.vote(votes, taps, *corner, count, width, values is not None)
            if self.downscale > 1:
                rows = slice(
                    rows.start * self.downscale,
                    None if rows.stop == height else rows.stop * self.downscale,
                )
                for axis, size in enumerate(out[rows].shape[:2]):
                    found = found.take(np.arange(size) // self.downscale, axis, mode="clip")
            out[rows] = found if values is None else values.take(found)

        run_all(strip, spans(height, 64), n_jobs)
