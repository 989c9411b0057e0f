"""Distances and whitening. They need NumPy alone, which lets a saved model start quickly."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._utils.threads import spans
from .._utils.types import Codes, Floats

_BLOCK = 64  # rows of a factor that are solved together


def squared_lengths(rows: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def squared_distances(a: Floats, b: Floats, of_b: Floats | None = None) -> Floats:
    """``of_b`` has b's squared lengths, if they are known."""
    squares: Floats = (-2 * a) @ b.T
    squares += squared_lengths(a)[:, None]
    squares += squared_lengths(b) if of_b is None else of_b
    return np.maximum(squares, 0, out=squares)


def whiten(factor: Floats, rows: Floats) -> Floats:
    """Coordinates in which the scatter ``factor @ factor.T`` is the identity.

    The factor is lower triangular. Columns beyond its size are left out.
    """
    out = np.empty((len(rows), len(factor)))
    few = len(rows) < _BLOCK  # for many, a product is several times as fast as a solve
    for block in spans(len(factor), _BLOCK):
        rest = rows[:, block] - out[:, : block.start] @ factor[block, : block.start].T
        corner = factor[block, block]
        out[:, block] = np.linalg.solve(corner, rest.T).T if few else rest @ np.linalg.inv(corner).T
    return out


def k_means_step(points: NDArray[Any], centres: NDArray[Any]) -> tuple[Codes, NDArray[Any]]:
    """Each point's nearest centre, and the means of the points of each centre that has any."""
    nearest = (squared_lengths(centres) / 2 - points @ centres.T).argmin(axis=1)
    sizes = np.bincount(nearest)
    members = (np.flatnonzero(sizes)[:, None] == nearest).astype(points.dtype)
    return nearest, members @ points / sizes[sizes > 0, None].astype(points.dtype)
