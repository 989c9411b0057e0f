"""Finding images that show the same piece of surface: mirrored, turned, shifted or re-exposed.

Similar vectors only mean a similar texture. So they nominate a few candidates for each image, and
the sketches decide: the details of two copies line up under one flip, turn or small shift, and
under no other.
"""

from functools import cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from .._features.thumbnails import SKETCH_SIDE
from .._utils.threads import run_all, spans
from .._utils.types import Codes, Mask, Vectors

_BY_TEXTURE, _BY_SKETCH = 12, 3  # the candidates that each nominates
_SEARCH_DIMENSIONS = 16  # principal axes, in which candidates are looked for
_CLOSE_SHARE = 0.12  # a candidate this much nearer than the last is a copy, whatever its sketch
_ROUNDING = 2e-3  # the distance that is left between exactly invariant vectors

# Lengths are in cells of the sketch.
_TURNS = 15  # within a quarter turn; the flips and quarter turns supply the rest
_SHIFTS = (-0.7, 0, 0.7)
_DETAIL, _SHADING = 0.8, 4  # the widths of the Gaussians whose difference is compared
_MARGIN = 3  # is not compared, as borders look alike and shifts need room
_LEAST_CORRELATION = 0.55
_LEAST_SIGNIFICANCE = 5.0  # the best alignment's correlation, in deviations of chance
_TASK_ROWS = 16


def near_copy_groups(
    vectors: Vectors,
    sketches: NDArray[np.uint16],
    codes: Codes,
    rows: Codes | None = None,
    n_jobs: int | None = None,
) -> Codes:
    """Number the images so that near copies within a class share a number.

    With ``rows``, only the copies of those images are looked for.
    """
    first, second = near_copy_pairs(vectors, sketches, codes, rows, n_jobs).T
    return linked(first, second, len(codes))


def near_copy_pairs(
    vectors: Vectors,
    sketches: NDArray[np.uint16],
    codes: Codes,
    rows: Codes | None = None,
    n_jobs: int | None = None,
) -> Codes:
    """Pairs of rows that link each set of near copies within a class: (pairs, 2).

    Descriptors of recipe 1 have sketches of no length, so their vectors alone decide.
    """
    # The search sees only a few neighbours, so it could split many exact copies into cliques.
    kept, stand_in = distinct_rows(np.column_stack([codes.astype(vectors.dtype), vectors]))
    if len(kept) < len(codes):
        vectors, sketches = vectors[kept], sketches[kept]
    asked = np.arange(len(kept)) if rows is None else stand_in[rows]
    found = kept[_search(vectors, sketches, codes[kept], asked, n_jobs)]
    pairs = np.vstack([found, np.column_stack([kept[stand_in], np.arange(len(codes))])])
    return np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1), axis=0)


def distinct_rows(table: NDArray[Any]) -> tuple[Codes, Codes]:
    """The first of each set of equal rows, in order, and which of those stands for each row."""
    records = np.add(table, 0, order="C").view(f"V{table[0].nbytes}").ravel()  # -0 becomes 0
    _, firsts, which = np.unique(records, True, True)
    kept = np.sort(firsts)
    return kept, np.searchsorted(kept, firsts[which])


def _search(
    vectors: Vectors, sketches: NDArray[np.uint16], codes: Codes, rows: Codes, n_jobs: int | None
) -> Codes:
    """Pair each of the rows with its near copies, among images that all differ."""
    kinds = [(vectors, _BY_TEXTURE)]
    if sketches.size:  # another exposure can change the vector more than another specimen does
        parts = (_details(sketches[some]) for some in spans(len(sketches), 4096))
        kinds.append((np.concatenate([part.reshape(len(part), -1) for part in parts]), _BY_SKETCH))
    by_texture, *more = run_all(
        lambda kind: _nominate(kind[0], codes, rows, kind[1]), kinds, n_jobs
    )
    candidates = np.hstack([by_texture, *(found[:, 1:] for found in more)])

    def confirm(some: slice) -> Mask:
        own, others = rows[some], candidates[some]
        apart = np.linalg.norm(vectors[others] - vectors[own, None], axis=2)
        same = (
            apart < _ROUNDING + _CLOSE_SHARE * apart[:, : by_texture.shape[1]].max(axis=1)[:, None]
        )
        if sketches.size:
            same |= _line_up(sketches[own], sketches[others])
        return np.asarray(same)

    confirmed = np.concatenate(run_all(confirm, spans(len(rows), _TASK_ROWS), n_jobs))
    return np.column_stack([rows.repeat(confirmed.sum(axis=1)), candidates[confirmed]])


def linked(first: Codes, second: Codes, count: int) -> Codes:
    """Number ``count`` things so that ``first[i]`` and ``second[i]`` share a number."""
    links = coo_array((np.ones(len(first)), (first, second)), shape=(count, count))
    return np.asarray(connected_components(links, directed=False)[1], np.intp)


def join_groups(first: Codes, second: Codes) -> Codes:
    """Number the sets of images that either grouping links."""
    count = len(first)
    second = np.unique(second, return_inverse=True)[1]
    return linked(first, count + second, 2 * count)[first]


def _nominate(vectors: Vectors, codes: Codes, rows: Codes, most: int) -> Codes:
    """Each row itself, then its nearest images in its class. A small class repeats the row."""
    count = min(most + 1, np.bincount(codes).max())
    found = rows[:, None].repeat(count, axis=1)
    sample = vectors[rows[:: len(rows) // 512 + 1]]
    axes = np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False)[2]
    points = vectors @ axes[:_SEARCH_DIMENSIONS].T
    for code in np.unique(codes[rows]):
        members, asking = np.flatnonzero(codes == code), codes[rows] == code
        ranks = np.arange(min(count, len(members)))
        nearest = KDTree(points[members]).query(points[rows[asking]], ranks + 1, eps=0.5)[1]
        found[np.ix_(asking, ranks)] = members[nearest]
    return found


def _line_up(own: NDArray[np.uint16], others: NDArray[np.uint16]) -> Mask:
    """Whether each sketch matches each of its candidates: (images, candidates)."""
    side, (images, count) = SKETCH_SIDE, others.shape[:2]
    moved = (_movements() @ own.T.astype(np.float32)).T.reshape(images, -1, side**2)
    still = _details(others)
    turned = [np.rot90(still, turns, axes=(2, 3)) for turns in range(4)]
    # A mirror or a quarter turn changes the sign of the mixed derivative.
    signed = [(-1) ** turns * x for turns, x in enumerate(turned)]
    variants = np.stack([*signed, *(-x[..., ::-1] for x in signed)], axis=2)
    moved = _details(moved).reshape(images, moved.shape[1], -1)
    correlations = variants.reshape(images, 8 * count, -1) @ moved.transpose(0, 2, 1)
    correlations = correlations.reshape(images, count, -1)
    # The lower tail holds no true match, so it measures what chance gives.
    chance = np.sqrt(2 * np.mean(np.minimum(correlations, 0) ** 2, axis=2))
    best = correlations.max(axis=2)
    return np.asarray((best > _LEAST_CORRELATION) & (best > _LEAST_SIGNIFICANCE * chance))


def _details(sketches: NDArray[Any]) -> NDArray[np.float32]:
    """The mixed derivative, compressed and at unit length. Shading and stripes give none."""
    squares = sketches.reshape(*sketches.shape[:-1], SKETCH_SIDE, -1)
    details = _derivative() @ squares.astype(np.float32, copy=False) @ _derivative().T
    details = np.copysign(np.sqrt(np.abs(details)), details)
    lengths = np.sqrt(np.einsum("...ij,...ij->...", details, details))
    return np.asarray(details / (lengths[..., None, None] + np.float32(1e-3)))


@cache
def _derivative() -> NDArray[np.float32]:
    """The matrix that takes a smoothed, band-passed difference along one axis of a sketch."""
    unit = np.eye(SKETCH_SIDE)
    band = gaussian_filter1d(unit, _DETAIL, 0) - gaussian_filter1d(unit, _SHADING, 0)
    return np.asarray(np.diff(band, axis=0)[_MARGIN - 1 : 1 - _MARGIN], np.float32)


@cache
def _movements() -> csr_array:
    """The matrix that turns a sketch by each small angle, or shifts it a little."""
    side = SKETCH_SIDE
    grid = np.indices((side, side)).reshape(2, -1) - (side - 1) / 2
    at = grid[0] + 1j * grid[1]
    turns = [at * np.exp(0.5j * np.pi * step / _TURNS) for step in range(1, _TURNS)]
    shifts = [at + complex(*step) for step in product(_SHIFTS, repeat=2)]
    sources = np.concatenate(turns + shifts)
    # Bilinear interpolation is a product of a hat function along each axis.
    down, across = (
        np.maximum(1 - np.abs((x + (side - 1) / 2).clip(0, side - 1)[:, None] - range(side)), 0)
        for x in (sources.real, sources.imag)
    )
    weights = down[:, :, None].astype(np.float32) * across[:, None].astype(np.float32)
    return csr_array(weights.reshape(len(sources), -1))
