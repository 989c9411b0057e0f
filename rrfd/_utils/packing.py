"""Symmetric matrices stored as their lower triangles, row by row."""

from functools import cache

import numpy as np
from numpy.typing import NDArray


def triangle_size(size: int) -> int:
    return size * (size + 1) // 2


@cache
def triangle_index(size: int) -> NDArray[np.intp]:
    """Where each entry of a symmetric matrix lies in its triangle: (size, size)."""
    rows, columns = np.indices((size, size))
    larger = np.maximum(rows, columns)
    index: NDArray[np.intp] = larger * (larger + 1) // 2 + np.minimum(rows, columns)
    return index


def sub_triangle(size: int, picks: NDArray[np.intp]) -> NDArray[np.intp]:
    """Where the triangle of the sub-matrix of rows and columns ``picks`` lies in the whole one."""
    return triangle_index(size)[np.ix_(picks, picks)][np.tril_indices(len(picks))]
