"""From probabilities for each cell to a label or a probability for each pixel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._utils.checks import check_choice
from .._utils.threads import run_all, spans
from .._utils.types import Box, Codes, Floats
from .filters import likeliest

OUTPUTS = ("labels", "indices", "probabilities")


class Painter:
    """Makes one kind of map, for one list of classes.

    ``values`` is what a pixel holds for each class, or None for probabilities. ``pixel_shape`` is
    the map's shape after its first two axes.
    """

    def __init__(self, classes: NDArray[Any], output: str) -> None:
        check_choice("output", output, OUTPUTS)
        self.class_count = count = len(classes)
        if output == "indices":
            classes = np.arange(count, dtype=np.min_scalar_type(-count - 1))
        self.values = None if output == "probabilities" else classes
        self.pixel_shape = (count,) if self.values is None else ()
        self.dtype = np.dtype(np.float32) if self.values is None else classes.dtype

    def paint(
        self,
        out: NDArray[Any],
        box: Box,
        probabilities: NDArray[np.float32],
        middles: list[Floats],
        n_jobs: int | None,
    ) -> None:
        """Fill ``out``, the map of ``box``, by linear interpolation between the cells.

        ``probabilities`` is (classes, rows, columns). ``middles`` holds the positions of the cells'
        middles along each axis.
        """
        down, across = (
            _interpolation(side, positions) for side, positions in zip(box, middles, strict=True)
        )

        def strip(rows: slice) -> None:
            near = np.flatnonzero(down[rows].any(axis=0))
            planes = probabilities[:, near]
            classes = np.s_[:] if self.values is None else _rivals(planes)
            wide = planes[classes].reshape(-1, planes.shape[2]) @ across.T
            enlarged = down[rows][:, near] @ wide.reshape(-1, len(near), len(across))
            if self.values is None:
                out[rows] = enlarged.transpose(1, 2, 0)
            else:
                out[rows] = self.values[classes].take(likeliest(enlarged))

        height = max(1, min(64, (1 << 22) // (self.class_count * len(across))))
        run_all(strip, spans(len(out), height), n_jobs)


def _rivals(probabilities: NDArray[np.float32]) -> Codes:
    """The classes that can win a pixel. It blends four cells, so one far behind in all cannot."""
    leads = probabilities - probabilities.min(axis=0)
    return np.flatnonzero(leads.max(axis=(1, 2)) >= leads.max(axis=0).min() / 4)


def _interpolation(pixels: slice, middles: Floats) -> NDArray[np.float32]:
    """The weight of each cell in each pixel along one axis: (pixels, cells)."""
    cells = np.arange(len(middles))
    at = np.interp(np.arange(pixels.start, pixels.stop) + 0.5, middles, cells)
    return np.asarray(np.maximum(1 - np.abs(at[:, None] - cells), 0), np.float32)
