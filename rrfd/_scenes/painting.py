"""From a verdict for each cell to a label or a probability for each pixel."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._utils.checks import check_choice
from .._utils.threads import run_all, spans
from .._utils.types import Box, Codes, Floats

OUTPUTS = ("labels", "indices", "probabilities")


class Verdict(NamedTuple):
    """What a tile's cells are painted from. The arrays of floats are (classes, rows, columns).

    ``belief`` has a plane for each of ``classes``, and decides the labels. ``probabilities`` has
    one for every class, if the map is to hold them.
    """

    classes: Codes
    belief: NDArray[np.float32]
    probabilities: NDArray[np.float32] | None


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
        verdict: Verdict,
        middles: list[Floats],
        n_jobs: int | None,
    ) -> None:
        """Fill ``out``, the map of ``box``, by linear interpolation between the cells.

        ``middles`` holds the positions of the cells' middles along each axis.
        """
        down, across = (
            _interpolation(side, positions) for side, positions in zip(box, middles, strict=True)
        )
        # A pixel blends four cells, so a class this far behind everywhere can never win.
        rivals = verdict.belief.max(axis=(1, 2)) >= verdict.belief.max(axis=0).min() / 4
        classes, belief = verdict.classes[rivals], verdict.belief[rivals]

        def strip(rows: slice) -> None:
            near = np.flatnonzero(down[rows].any(axis=0))

            def enlarged(planes: NDArray[np.float32]) -> NDArray[np.float32]:
                return np.asarray(down[rows][:, near] @ (planes[:, near] @ across.T))

            best = _likeliest(enlarged(belief))
            if self.values is not None:
                out[rows] = self.values[classes].take(best)
            elif verdict.probabilities is not None:
                out[rows] = enlarged(verdict.probabilities).transpose(1, 2, 0)
                _put_first(out[rows], classes[best])

        planes = self.class_count if self.values is None else len(classes)
        height = max(1, min(64, (1 << 22) // (planes * len(across))))
        run_all(strip, spans(len(out), height), n_jobs)


def _interpolation(pixels: slice, middles: Floats) -> NDArray[np.float32]:
    """The weight of each cell in each pixel along one axis: (pixels, cells)."""
    cells = np.arange(len(middles))
    at = np.interp(np.arange(pixels.start, pixels.stop) + 0.5, middles, cells)
    return np.asarray(np.maximum(1 - np.abs(at[:, None] - cells), 0), np.float32)


def _likeliest(belief: NDArray[np.float32]) -> Codes:
    """The first axis's argmax, which NumPy's own finds slowly."""
    best, top = np.zeros(belief.shape[1:], np.intp), belief[0]
    for k in range(1, len(belief)):
        np.putmask(best, belief[k] > top, k)
        np.maximum(top, belief[k], out=top)
    return best


def _put_first(probabilities: NDArray[np.float32], codes: Codes) -> None:
    """Where these classes are not the likeliest, swap them with those that are."""
    leaders = probabilities.argmax(axis=2)
    rows, columns = np.nonzero(leaders != codes)
    leader, chosen = ((rows, columns, k[rows, columns]) for k in (leaders, codes))
    top = np.nextafter(probabilities[leader], np.float32(1))  # which breaks a tie
    probabilities[leader] = probabilities[chosen]
    probabilities[chosen] = top
