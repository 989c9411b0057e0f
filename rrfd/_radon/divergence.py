"""The Jeffrey divergence between images' Radon keys, under a model of the illumination."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core import kernels
from .._utils.blas import single_threaded_blas
from .._utils.checks import check_choice
from .._utils.threads import run_all, spans
from .._utils.types import Floats

_BLOCK_BYTES = 160 << 20  # of prepared terms, for each of the two sides
_TILE = 336  # images along each side of one task's part of the matrix


class Terms(NamedTuple):
    """Regularised and inverted keys, as ``_core/gaussians.pxi`` lays them out."""

    values: Floats
    summaries: Floats

    def take(self, some: slice) -> "Terms":
        return Terms(self.values[some], self.summaries[some])


class Divergence:
    """The divergence between images of one channel count and key count."""

    def __init__(self, channels: int, keys: int, illumination: str) -> None:
        check_choice("illumination", illumination, kernels.ILLUMINATIONS)
        self.channels = channels
        self.mode = kernels.ILLUMINATIONS.index(illumination)
        self.layout = kernels.term_layout(2 * channels, keys, self.mode)
        # The pairs of terms whose inner products ``kernels.solve`` takes.
        self.products = [("second", "precision"), ("mean", "precision_mean")]
        if illumination == "affine":
            self.products.append(("precision_ones", "mean"))
        # How many images' terms fit in ``_BLOCK_BYTES``.
        self.block = max(8, _BLOCK_BYTES // (8 * self.layout["rows"] * self.layout["pitch"]))

    def empty_terms(self, count: int) -> Terms:
        """Room for the terms of this many images."""
        values = np.empty((count, self.layout["rows"], self.layout["pitch"]))
        return Terms(values, np.empty((count, kernels.SUMMARY_LENGTH)))

    def prepare(
        self, out: Terms, gaussians: Floats, counts: NDArray[np.int64], gains: Floats
    ) -> None:
        """Write the terms of images' keys into ``out``, as if each image had its gain applied."""
        gaussians = np.require(gaussians, requirements=["C", "A"])
        counts = np.require(counts, requirements=["C", "A"])
        kernels.prepare(gaussians, counts, 2 * self.channels, self.mode, *out)
        out.summaries[:, 0] *= gains  # the unit in which the terms are given

    def fill(self, out: Floats, x: Terms, y: Terms | None, n_jobs: int | None) -> None:
        """Write the distances from x to y into ``out``; with no y, those among x."""
        others = x if y is None else y
        # A few queries take wide tiles, and so few tasks.
        width = _TILE * max(1, _TILE // (8 * max(1, len(out))))
        tiles = [
            (rows, columns)
            for rows in spans(len(x.values), _TILE)
            for columns in spans(len(others.values), _TILE if y is None else width)
            if y is not None or rows.start <= columns.start
        ]

        def work(tile: tuple[slice, slice]) -> None:
            rows, columns = tile
            diagonal = y is None and rows == columns
            distances = self._tile(x.take(rows), others.take(columns), diagonal)
            out[rows, columns] = distances + distances.T if diagonal else distances
            if y is None and not diagonal:
                out[columns, rows] = distances.T

        with single_threaded_blas():
            run_all(work, tiles, n_jobs)

    def _tile(self, x: Terms, y: Terms, diagonal: bool) -> Floats:
        """The distances from x to y. With ``diagonal`` y is x, and only the upper half is made."""
        products = np.empty((2 * len(self.products), len(x.values), len(y.values)))
        for i, (first, second) in enumerate(self.products):
            np.matmul(self._term(x, first), self._term(y, second).T, out=products[2 * i])
            if diagonal:
                products[2 * i + 1] = products[2 * i].T
            else:
                np.matmul(self._term(x, second), self._term(y, first).T, out=products[2 * i + 1])
        size, keys = self.layout["size"], self.layout["keys"]
        return kernels.solve(*x, *y, products, size, keys, self.mode, diagonal)

    def _term(self, terms: Terms, name: str) -> Floats:
        """One named term of every key, as a row for each image."""
        at, size = self.layout, self.layout["size"]
        rows = at["precision"] - at["second"] if name in ("second", "precision") else size
        return terms.values[:, at[name] : at[name] + rows].reshape(len(terms.values), -1)
