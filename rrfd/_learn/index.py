"""Exact search among stored vectors."""

from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._features.descriptors import Descriptors
from .._utils.blas import single_threaded_blas
from .._utils.checks import check_count
from .._utils.limits import check_result_size
from .._utils.threads import run, run_all, spans
from .._utils.types import Floats, Vectors
from .geometry import squared_lengths
from .neighbours import Neighbours, candidates, merge, nearest
from .vectoriser import Vectoriser

_QUERIES = 256
_BLOCK_ENTRIES = 1 << 21
_BLOCK_ROWS = 1 << 14


class Index:
    """Vectors that ``vectoriser`` made, with a name for each. It grows in place."""

    _store: Vectors  # with spare rows at its end
    _squares: Vectors  # the rows' squared lengths
    _blank_count: int

    def __init__(self, vectoriser: Vectoriser, vectors: NDArray[Any], names: list[str]) -> None:
        self.names = names
        self._set_vectors(vectoriser, vectors)

    def __len__(self) -> int:
        return len(self.names)

    @property
    def vectors(self) -> Vectors:
        return self._store[: len(self)]

    def add(self, described: Descriptors, names: list[str], n_jobs: int | None) -> None:
        if self._lacks_colour_of(described):
            self._set_vectors(*self.vectoriser.in_colour(self.vectors))
        vectors = self.vectoriser.transform(described, n_jobs).astype(np.float32)
        count, total = len(self), len(self) + len(vectors)
        if total >= len(self._store):  # room to spare keeps many small additions linear
            spare = total + total // 2 - count
            self._store = np.pad(self._store[:count], ((0, spare), (0, 0)))
            self._squares = np.pad(self._squares[:count], (0, spare))
        self._store[count:total], self._squares[count:total] = vectors, squared_lengths(vectors)
        self._blank_count += int(described._blank().sum())
        self.names += names

    def kneighbors(self, queries: Any, count: int, n_jobs: int | None = None) -> Neighbours:
        """The distances and the indices of each query's nearest vectors, the nearest first.

        A blank window, whose vector is NaN, is nobody's neighbour and has none.
        """
        held = len(self) - self._blank_count
        if check_count("n_neighbors", count) > held:
            raise ValueError(f"n_neighbors is {count}, but the index holds {held} images.")
        vectors, colour_distance = self._query_vectors(queries, n_jobs)
        check_result_size(16 * len(vectors) * count, "The neighbours", "ask for fewer")
        distances = np.full((len(vectors), count), np.nan)
        indices = np.full((len(vectors), count), -1, np.intp)
        asking = np.flatnonzero(~np.isnan(vectors[:, 0]))

        def search(some: slice) -> None:
            rows = asking[some]
            distances[rows], indices[rows] = self._search(vectors[rows], count, n_jobs)

        with single_threaded_blas():
            run_all(search, spans(len(asking), _QUERIES), n_jobs)
        return np.hypot(distances, colour_distance[:, None]), indices

    def _set_vectors(self, vectoriser: Vectoriser, vectors: NDArray[Any]) -> None:
        self.vectoriser = vectoriser
        self._store = vectors.astype(np.float32, copy=False)
        self._squares = squared_lengths(self._store)
        self._blank_count = int(np.isnan(self._squares).sum())

    def _lacks_colour_of(self, described: Descriptors) -> bool:
        """Whether the index is grey and these descriptors are RGB."""
        return (self.vectoriser.embedding.channels, described.channels) == (1, 3)

    def _query_vectors(self, queries: Any, n_jobs: int | None) -> tuple[Vectors, Floats]:
        """The queries' vectors, and the distance that their colour adds to any grey image."""
        described = self.vectoriser.describe(queries, n_jobs)
        if not self._lacks_colour_of(described):
            vectors = self.vectoriser.transform(described, n_jobs)
            return vectors.astype(np.float32), np.zeros(len(described))
        colour, grey = self.vectoriser.in_colour(np.zeros_like(self.vectors[:1]))
        shared = np.isin(colour.names, self.vectoriser.names)
        vectors = colour.transform(described, n_jobs)
        colour_distance = np.sqrt(squared_lengths((vectors - grey)[:, ~shared]))
        return vectors[:, shared].astype(np.float32), colour_distance

    def _search(self, queries: Vectors, count: int, n_jobs: int | None) -> Neighbours:
        """Screen each block in float32, then measure exactly all that rounding could hide."""
        own, eps = squared_lengths(queries), np.finfo(np.float32).eps

        def search_block(some: slice) -> Neighbours:
            numbers = np.arange(some.start, some.stop)
            stored, squares = self._store[some], self._squares[some]
            if self._blank_count:
                real = ~np.isnan(squares)
                numbers, stored, squares = numbers[real], stored[real], squares[real]
            if not numbers.size:
                return np.empty((len(queries), 0)), np.empty((len(queries), 0), np.intp)
            rough = queries @ stored.T
            rough *= -2
            rough += squares
            slack = 2 * eps * queries.shape[1] * (own + squares.max())
            rows, columns = candidates(rough, count, slack)
            exact = np.empty(len(rows))
            for part in spans(len(rows), 1024):
                gaps = queries[rows[part]].astype(np.float64) - stored[columns[part]]
                exact[part] = np.sqrt(squared_lengths(gaps))
            return nearest(rows, numbers[columns], exact, min(count, len(stored)))

        blocks = spans(len(self), min(_BLOCK_ROWS, _BLOCK_ENTRIES // len(queries)))
        return reduce(partial(merge, count=count), run(search_block, blocks, n_jobs))
