"""A fitted defect detector: from an image to its heat map, its score and its defects."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core import kernels
from .._io.channels import common_channels, depth_gains
from .._io.map_files import Piece
from .._io.raster import Raster, relative
from .._io.sources import Source
from .._scenes.brightness import Scaling
from .._scenes.defects import Defect, DefectFinder, highest_heat
from .._scenes.drawing import Drawing, pieces
from .._scenes.filters import enlarged
from .._scenes.heat import HEAT_REACH, heat
from .._scenes.inspection import Frame, frame_of, inspection_grid, tile_grids, window_distances
from .._scenes.walk import CellGrid, Tile
from .._utils.progress import Progress, counted
from .._utils.threads import run_all, spans
from .._utils.types import Codes, Vectors
from .alarms import Alarms


class Focus(NamedTuple):
    """Judges a whole frame's detail, for a blank one's windows may be like a part's blank places.

    One whose detail is more than ``slack`` under the ``usual`` has a heat over ``alarm`` all over.
    """

    usual: float = 0
    slack: float = 1
    alarm: float = 0

    def heat(self, detail: float) -> float:
        loss = (self.usual - detail) / self.slack
        return self.alarm * loss if loss > 1 else 0


@dataclass(frozen=True)
class Inspector:
    """Draws heat maps with a bank of Gaussians for each grid.

    ``unit`` is the brightness that ``illumination="none"`` keeps to, for files of ``depth`` bits.
    ``fullest`` has the weight that counts as a whole window on each grid; small images have less.
    """

    channels: int
    illumination: str
    unit: float
    depth: int
    whiteners: tuple[Vectors, ...] = ()
    fullest: tuple[float, ...] = ()
    focus: Focus = Focus()  # noqa: RUF009

    def scaling(self, frame: Frame, depth: int) -> Scaling:
        if self.illumination == "none":
            return Scaling(0, self.unit * float(depth_gains(self.depth, depth)))
        return frame.scaling

    def drawing(self, raster: Raster, frame: Frame | None = None) -> Drawing:
        """A raster's heat map. Its frame is measured unless it is given."""
        common_channels([raster.channels, self.channels])
        frame = frame or frame_of(raster, self.illumination)
        draw = partial(self._draw, self.scaling(frame, raster.depth), self.focus.heat(frame.detail))
        return Drawing(inspection_grid(raster, HEAT_REACH), np.dtype(np.float32), (), draw)

    def _draw(
        self,
        scaling: Scaling,
        least: float,
        grid: CellGrid,
        tile: Tile,
        out: NDArray[Any],
        n_jobs: int | None,
    ) -> None:
        grids = tile_grids(tile, self.channels, scaling, n_jobs)
        found = (window_distances(grids, *bank, n_jobs) for bank in enumerate(self.whiteners))
        by_grid = zip(found, self.fullest, strict=True)
        cells = heat([(far, np.minimum(weights / full, 1)) for (far, weights), full in by_grid])
        np.maximum(cells, least, out=cells)
        factor = grid.raster.downscale
        held = tuple(slice(cuts[0] * factor, cuts[-1] * factor) for cuts in tile.cuts)
        down, across = relative(grid.covered(tile.core), held)
        cell = kernels.FINEST_CELL * factor

        def strip(rows: slice) -> None:
            # Only the cells that these rows need are enlarged.
            start, stop = down.start + rows.start, down.start + rows.stop
            first = max(start // cell - 1, 0)
            own = slice(start - first * cell, stop - first * cell)
            out[rows] = enlarged(cells[first : stop // cell + 2], cell, (own, across))

        run_all(strip, spans(len(out), 1 + (1 << 17) // out.shape[1]), n_jobs)


@dataclass(frozen=True)
class Detector:
    """``suspects`` are the training images that were left out as faulty.

    With ``alpha``, a fourth of four channels is read as transparency.
    """

    inspector: Inspector
    alarms: Alarms
    suspects: Codes
    near_copies: int
    downscale: int
    alpha: bool

    @property
    def parameters(self) -> dict[str, Any]:
        """The estimator's parameters that fitting fixed."""
        return {"illumination": self.inspector.illumination, "downscale": self.downscale}

    def open(self, image: Source) -> Raster:
        return Raster.open(image.with_alpha(self.alpha), downscale=self.downscale)

    def inspect(
        self,
        image: Source,
        threshold: float,
        n_jobs: int | None,
        progress: Progress = False,
        keep: Callable[[Drawing, Iterable[Piece]], None] | None = None,
    ) -> tuple[float, list[Defect]]:
        """An image's score and its defects. ``keep`` must take all the pieces of its heat map."""
        drawing = self.inspector.drawing(self.open(image))
        finder = DefectFinder(threshold, drawing.grid.raster.shape[1])
        drawn = map(
            finder.add, counted(pieces(drawing, n_jobs), progress, drawing.grid.tile_count())
        )
        if keep is None:
            deque(drawn, maxlen=0)
        else:
            keep(drawing, drawn)
        return finder.score, finder.defects()

    def score(self, image: Source, n_jobs: int | None) -> float:
        """The highest heat in an image."""
        return highest_heat(self.inspector.drawing(self.open(image)), n_jobs)
