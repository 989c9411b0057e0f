"""Exact search for the most similar textures."""

import os
from collections.abc import Iterator
from functools import partial, reduce
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from .base import MakesVectors
from .blas import single_threaded_blas
from .embedding import Vectors
from .limits import check_result_size
from .neighbours import Neighbours, candidates, merge, nearest
from .projection import Floats
from .settings import check_count
from .threads import run, run_all, spans
from .transformer import RRFDTransformer

_QUERIES = 256
_BLOCK_ENTRIES = 1 << 21
_BLOCK_ROWS = 1 << 14


class TextureIndex(MakesVectors):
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

    def fit(self, images: Any, y: Any = None, *, names: Any = None) -> Self:
        """Store these images, or descriptors with the local key, in place of any before."""
        transformer = RRFDTransformer(**self.get_params())
        images, paths = _noting_paths(images)
        vectors = transformer.fit_transform(images)
        return self.restore(transformer, vectors, _names(names, paths, len(vectors)))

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
        images, paths = _noting_paths(images)
        described = self._transformer().describe(images)
        names = _names(names, paths, len(described))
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

    def kneighbors(self, queries: Any, n_neighbors: int = 5, return_distance: bool = True) -> Any:
        """Return the distances and the indices of each query's neighbours, the nearest first.

        Without ``return_distance``, only the indices.
        """
        check_is_fitted(self)
        if check_count("n_neighbors", n_neighbors) > len(self):
            raise ValueError(
                f"n_neighbors is {n_neighbors}, but the index holds {len(self)} images."
            )
        vectors, beyond = self._queries(queries)
        check_result_size(16 * len(vectors) * n_neighbors, "The neighbours", "ask for fewer")
        distances, indices = (
            np.empty((len(vectors), n_neighbors)),
            np.empty((len(vectors), n_neighbors), np.intp),
        )

        def search(some: slice) -> None:
            distances[some], indices[some] = self._search(vectors[some], n_neighbors)

        with single_threaded_blas():
            run_all(search, spans(len(vectors), _QUERIES), self.n_jobs)
        return (np.hypot(distances, beyond[:, None]), indices) if return_distance else indices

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

    def _queries(self, queries: Any) -> tuple[Vectors, Floats]:
        """Their vectors, and the distance that their colour adds to any grey image."""
        transformer = self._transformer()
        described = transformer.describe(queries)
        if (transformer.embedding_.channels, described.channels) != (1, 3):
            return transformer.transform(described).astype(np.float32), np.zeros(len(described))
        colour, grey = transformer.in_colour(self.vectors_[:1])
        shared = np.isin(colour.get_feature_names_out(), transformer.get_feature_names_out())
        vectors = colour.transform(described)
        return vectors[:, shared].astype(np.float32), np.sqrt(
            _squares((vectors - grey)[:, ~shared])
        )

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


def _noting_paths(images: Any) -> tuple[Any, list[str]]:
    """The images, and a list that holds their paths once they have been read."""

    def path_of(image: object) -> str:
        return os.fsdecode(image) if isinstance(image, str | os.PathLike) else ""

    if isinstance(images, list | tuple) or getattr(images, "ndim", 0) == 1:
        return images, list(map(path_of, images))
    paths: list[str] = []

    def noted(image: object) -> object:
        paths.append(path_of(image))
        return image

    return map(noted, images) if isinstance(images, Iterator) else images, paths


def _names(names: Any, paths: list[str], count: int) -> list[str]:
    if names is None:
        return paths if len(paths) == count else [""] * count
    given = list(map(str, names))
    if len(given) != count:
        raise ValueError(f"There are {count} images but {len(given)} names; give one for each.")
    return given
