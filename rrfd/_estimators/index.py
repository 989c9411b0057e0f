"""Search for the most similar textures, as a scikit-learn estimator."""

import os
from collections.abc import Iterator
from typing import Any, Self

from .._learn.index import Index
from .._utils.types import Vectors
from .base import HoldsModel, MakesVectors


class TextureIndex(HoldsModel[Index], MakesVectors):
    """Find the stored images that are most like a query.

    The metric is the Euclidean distance between :class:`RRFDTransformer`'s vectors, stored as
    float32: the log-Euclidean distance between the keys' Gaussians. The neighbours are exact.

    Parameters
    ----------
    illumination : {"gain", "affine", "none"}, default "gain"
        What the vectors ignore: a factor on the pixels, a factor and an offset, or nothing.
    oriented : bool, default False
        Add the texture's direction, which the vectors otherwise ignore.
    downscale : int, default 1
        First average blocks of this many pixels a side, for textures coarser than about 30 pixels.
    recipe : {1, 2}, optional
        The version of the path from pixels to vectors. By default it is the latest, or that of the
        descriptors given to ``fit``. 1 gives the vectors of rrfd 0.1.0.
    n_jobs : int, optional
        Threads to use. Unlike scikit-learn's, the default is all cores. It may be changed at any
        time; the other parameters take effect at the next ``fit``.

    Examples
    --------
    >>> images = np.random.default_rng(0).random((5, 32, 32))
    >>> distances, indices = TextureIndex().fit(images).kneighbors(images[[3]], n_neighbors=2)
    >>> int(indices[0, 0])
    3
    """

    def fit(self, images: Any, names: Any = None) -> Self:
        """Store these images, in place of any before.

        Parameters
        ----------
        images : collection of images, or Descriptors
            Images as :func:`rrfd.describe` takes them, or descriptors made with ``local=True``.
        names : sequence of str, optional
            One for each image. By default an image that comes as a path is named by it.

        Returns
        -------
        TextureIndex
            This index.
        """
        unfitted = self._unfitted_vectoriser(images)
        images, paths = _noting_paths(images)
        vectoriser, vectors = unfitted.fit_transform(images, self.n_jobs)
        return self._holding(Index(vectoriser, vectors, _names(names, paths, len(vectors))))

    def add(self, images: Any, names: Any = None) -> Self:
        """Store more images; they are numbered after those already there.

        Parameters
        ----------
        images : collection of images, or Descriptors
            Images as :func:`rrfd.describe` takes them, or descriptors made with ``local=True``.
        names : sequence of str, optional
            One for each image. By default an image that comes as a path is named by it.

        Returns
        -------
        TextureIndex
            This index.
        """
        if not len(self):
            return self.fit(images, names=names)
        images, paths = _noting_paths(images)
        described = self._model.vectoriser.describe(images, self.n_jobs)
        self._model.add(described, _names(names, paths, len(described)), self.n_jobs)
        return self

    def kneighbors(self, queries: Any, n_neighbors: int = 5, return_distance: bool = True) -> Any:
        """Find each query's nearest stored images.

        Parameters
        ----------
        queries : collection of images, or Descriptors
            Images as :func:`rrfd.describe` takes them, or descriptors made with ``local=True``.
        n_neighbors : int, default 5
            How many to find for each query.
        return_distance : bool, default True
            If False, only the indices are returned.

        Returns
        -------
        distances : ndarray of shape (queries, n_neighbors)
            In rising order. A window outside its mask has NaN, and is never a neighbour.
        indices : ndarray of shape (queries, n_neighbors)
            The neighbours' positions in ``vectors_`` and ``names_``; -1 for such a window.
        """
        found = self._model.kneighbors(queries, n_neighbors, self.n_jobs)
        return found if return_distance else found[1]

    @property
    def vectors_(self) -> Vectors:
        """The stored vectors, as float32: (images, features)."""
        return self._model.vectors

    @property
    def names_(self) -> list[str]:
        """Each stored image's given name, or else its path, or else an empty string."""
        return self._model.names

    def __len__(self) -> int:
        return len(self._model) if self.__sklearn_is_fitted__() else 0

    def __bool__(self) -> bool:
        return True  # or an empty index would count as no estimator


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
