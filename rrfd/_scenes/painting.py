"""From a probability for each cell to a label or a probability for each pixel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._utils.checks import check_choice
from .._utils.threads import run_all, spans
from .._utils.types import Box, Floats, Mask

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

    def shape(self, box: Box) -> tuple[int, ...]:
        return *(side.stop - side.start for side in box), *self.pixel_shape

    def paint(
        self, out: NDArray[Any], box: Box, planes: Floats, middles: list[Floats], n_jobs: int | None
    ) -> None:
        """Fill ``out``, the map of ``box``, by linear interpolation between the cells.

        ``planes`` is (classes, rows, columns), and ``middles`` holds the positions of the cells'
        middles along each axis.
        """
        down, across = (
            _interpolation(side, positions) for side, positions in zip(box, middles, strict=True)
        )
        _enlarge(out, planes.astype(np.float32), down, across, self.values, n_jobs)


def with_mask(values: NDArray[Any], inside: Mask | None) -> NDArray[Any]:
    """The map as a masked array, if its image has a mask."""
    if inside is None:
        return values
    outside = np.empty(values.shape, bool)
    np.logical_not(inside.T, out=outside.T)  # transposed, so that it spreads over any last axis
    return np.ma.MaskedArray(values, outside)


def _interpolation(pixels: slice, middles: Floats) -> NDArray[np.float32]:
    """The weight of each cell in each pixel along one axis: (pixels, cells)."""
    cells = np.arange(len(middles))
    at = np.interp(np.arange(pixels.start, pixels.stop) + 0.5, middles, cells)
    return np.asarray(np.maximum(1 - np.abs(at[:, None] - cells), 0), np.float32)


def _enlarge(
    out: NDArray[Any],
    planes: NDArray[np.float32],
    down: NDArray[np.float32],
    across: NDArray[np.float32],
    labels: NDArray[Any] | None,
    n_jobs: int | None,
) -> None:
    """Blend cells into pixels, and write the probabilities or, given labels, the likeliest."""
    # A pixel blends four cells, so a class this far behind everywhere can never win.
    rivals = np.flatnonzero(planes.max(axis=(1, 2)) >= planes.max(axis=0).min() / 4)
    wide = (planes if labels is None else planes[rivals]).transpose(1, 0, 2)

    def strip(rows: slice) -> None:
        near = np.flatnonzero(down[rows].any(axis=0))
        enlarged = np.tensordot(down[rows][:, near], wide[near] @ across.T, 1)
        if labels is None:
            out[rows] = enlarged.transpose(0, 2, 1)
            return
        best, top = np.zeros(enlarged[:, 0].shape, np.intp), enlarged[:, 0]
        for k in range(1, len(rivals)):
            np.putmask(best, enlarged[:, k] > top, k)
            np.maximum(top, enlarged[:, k], out=top)
        out[rows] = labels[rivals].take(best)

    run_all(
        strip, spans(len(out), max(1, min(64, (1 << 22) // (wide.shape[1] * len(across))))), n_jobs
    )
