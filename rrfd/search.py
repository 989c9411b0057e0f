"""Exact search for the most similar textures."""

import os
from functools import partial, reduce
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .base import TakesImages
from .blas import single_threaded_blas
from .embedding import Vectors
from .limits import check_result_size
from .neighbours import Neighbours, candidates, merge, nearest
from .settings import check_count
from .threads import run, run_all, spans
from .transformer import RRFDTransformer

_QUERIES = 256
_BLOCK_ENTRIES = 1 << 21
_BLOCK_ROWS = 1 << 14


class TextureIndex(TakesImages, BaseEstimator):
    """Find the stored images that are most like a query.

    The metric is the Euclidean distance between :class:`RRFDTransformer`'s vectors, stored as
    float32: the log-Euclidean distance between the keys' Gaussians. The neighbours are exact.

    The parameters are those of :class:`RRFDTransformer`.

    Attributes
    ----------
    vectors_ : ndarray of shape (images, features)
    names_ : list of str
        The path of each image that came as one, its given name, or else "".

    Examples
    --------
    >>> images = np.random.default_rng(0).random((5, 32, 32))
    >>> distances, indices = TextureIndex().fit(images).kneighbors(images[[3]], n_neighbors=2)
    >>> int(indices[0, 0])
    3
    """

    transformer_: RRFDTransformer
    names_: list[str]

    def __init__(
        self,
        *,
        illumination: str = "gain",
        oriented: bool = False,
        downscale: int = 1,
        n_jobs: int | None = None,
    ) -> None:
        self.illumination = illumination
        self.oriented = oriented
        self.downscale = downscale
        self.n_jobs = n_jobs

    def fit(self, images: Any, y: Any = None, *, names: Any = None) -> Self:
        """Store these images, or descriptors with the local key, in place of any before."""
        transformer = RRFDTransformer(**self.get_params())
        vectors = transformer.fit_transform(images)
        return self.restore(transformer, vectors, _names(images, names, len(vectors)))

    def restore(
        self, transformer: RRFDTransformer, vectors: NDArray[Any], names: list[str]
    ) -> Self:
        """Hold exactly these vectors, which ``transformer`` made."""
        self.transformer_, self.names_ = transformer, names
        self._store = vectors.astype(np.float32, copy=False)
        self._squares = _squares(self._store)
        return self

    def add(self, images: Any, *, names: Any = None) -> Self:
        """Store more images; they are numbered after those already there."""
        if not len(self):
            return self.fit(images, names=names)
        described = self._transformer().describe(images)
        names = _names(images, names, len(described))
        if (self.transformer_.embedding_.channels, described.channels) == (1, 3):
            self.restore(*self.transformer_.in_colour(self.vectors_), self.names_)
        vectors = self.transformer_.transform(described).astype(np.float32)
        count, total = len(self), len(self) + len(vectors)
        if total >= len(self._store):  # room to spare keeps many small additions linear
            spare = total + total // 2 - count
            self._store = np.pad(self._store[:count], ((0, spare), (0, 0)))
            self._squares = np.pad(self._squares[:count], (0, spare))
        self._store[count:total], self._squares[count:total] = vectors, _squares(vectors)
        self.names_ += names
        return self

    def kneighbors(self, queries: Any, n_neighbors: int = 5) -> Neighbours:
        """Return the distances and the indices of each query's neighbours, the nearest first."""
        check_is_fitted(self)
        if check_count("n_neighbors", n_neighbors) > len(self):
            raise ValueError(
                f"n_neighbors is {n_neighbors}, but the index holds {len(self)} images."
            )
        vectors = self._transformer().transform(queries).astype(np.float32)
        check_result_size(16 * len(vectors) * n_neighbors, "The neighbours", "ask for fewer")
        distances, indices = (
            np.empty((len(vectors), n_neighbors)),
            np.empty((len(vectors), n_neighbors), np.intp),
        )

        def search(some: slice) -> None:
            distances[some], indices[some] = self._search(vectors[some], n_neighbors)

        with single_threaded_blas():
            run_all(search, spans(len(vectors), _QUERIES), self.n_jobs)
        return distances, indices

    @property
    def vectors_(self) -> Vectors:
        return self._store[: len(self.names_)]

    def __len__(self) -> int:
        return len(getattr(self, "names_", ()))

    def __bool__(self) -> bool:
        return True

    def _transformer(self) -> RRFDTransformer:
        self.transformer_.n_jobs = self.n_jobs
        return self.transformer_

    def _search(self, queries: Vectors, count: int) -> Neighbours:
        """Screen each block in float32, then measure exactly all that rounding could hide."""
        own, eps = _squares(queries), np.finfo(np.float32).eps

        def search_block(some: slice) -> Neighbours:
            stored, squares = self._store[some], self._squares[some]
            rough = queries @ stored.T
            rough *= -2
            rough += squares
            slack = 2 * eps * queries.shape[1] * (own + squares.max())
            rows, columns = candidates(rough, count, slack)
            exact = np.empty(len(rows))
            for part in spans(len(rows), 1024):
                gaps = queries[rows[part]].astype(np.float64) - stored[columns[part]]
                exact[part] = np.sqrt(_squares(gaps))
            return nearest(rows, columns + some.start, exact, min(count, len(stored)))

        blocks = spans(len(self), min(_BLOCK_ROWS, _BLOCK_ENTRIES // len(queries)))
        return reduce(partial(merge, count=count), run(search_block, blocks, self.n_jobs))


def _squares(vectors: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.einsum("ij,ij->i", vectors, vectors))


def _names(images: Any, names: Any, count: int) -> list[str]:
    if names is None:
        listed = isinstance(images, list | tuple) or getattr(images, "ndim", 0) == 1
        if not listed or len(images) != count:
            return [""] * count
        return [os.fspath(item) if isinstance(item, str | os.PathLike) else "" for item in images]
    names = list(map(str, names))
    if len(names) != count:
        raise ValueError(f"There are {count} images but {len(names)} names; give one for each.")
    return names  # type: ignore[no-any-return]
