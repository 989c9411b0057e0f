"""Images as fixed-length vectors."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin, clone
from sklearn.exceptions import NotFittedError

from .base import MakesVectors
from .describing import as_descriptors, count_of, given_descriptors, map_descriptors, stack
from .descriptors import Descriptors, common_channels, empty_columns, usual_depth
from .embedding import Embedding, pool_keys
from .images import Source, sources
from .limits import check_result_size
from .projection import Floats
from .settings import Settings
from .threads import run

# Radon keys change with the image's size, so they get a small say in distances between vectors.
_RADON_WEIGHT = 0.1


class RRFDTransformer(TransformerMixin, MakesVectors):
    """Turn images, or descriptors with the local key, into vectors for any estimator.

    Nothing is learnt from the pixels: ``fit`` only fixes the number of channels, and with it the
    vectors' length (202 for grey, 434 for RGB). Euclidean distances between them are meaningful.

    Parameters
    ----------
    illumination : {"gain", "affine", "none"}
        What the vectors ignore: a factor on the pixels, a factor and an offset, or nothing.
    oriented : bool
        Add the texture's direction, which the vectors otherwise ignore.
    downscale : int
        First average blocks of this many pixels a side, for textures coarser than about 30 pixels.
    n_jobs : int, optional
        Threads to use. Unlike scikit-learn's, the default is all cores.

    Attributes
    ----------
    embedding_ : Embedding
        The channel count and the options that ``fit`` fixed.

    Examples
    --------
    >>> images = np.random.default_rng(0).random((4, 64, 64, 3))
    >>> RRFDTransformer().fit_transform(images).shape
    (4, 434)
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Note the images' channel count."""
        if (given := self._given(X)) is not None:
            self.embedding_ = self._embedding_for(given)
            return self

        def look(image: Source) -> tuple[int, int]:
            picture = image.open()
            return picture.pixels.shape[2], picture.depth

        channels, depths = zip(*list(run(look, sources(X), self.n_jobs)) or [(1, 0)], strict=True)
        self.embedding_ = self._embedding(common_channels(channels), usual_depth(depths))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        """``fit`` and ``transform``, reading each image once."""
        described = self.describe(X)
        self.embedding_ = self._embedding_for(described)
        return self._vectors(described, self.embedding_)

    def transform(self, X: Any) -> Floats:
        """Return the vectors, as an array of shape (images, features)."""
        if hasattr(self, "embedding_"):
            given = self._given(X)
            return self._vectors(X if given is None else given, self.embedding_)
        described = self.describe(X)
        return self._vectors(described, self._embedding_for(described))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Name each entry by its key and by the two values whose moment it stands for."""
        if not hasattr(self, "embedding_"):
            raise NotFittedError("The names depend on the images' channels; call fit first.")
        return np.array(self.embedding_.local_names() + self.embedding_.radon_names(), object)

    def describe(self, X: Any) -> Descriptors:
        """The compact descriptors that the vectors are made from."""
        given = self._given(X)
        return as_descriptors(X, self.settings, self.n_jobs) if given is None else given

    def in_colour(self, vectors: NDArray[Any]) -> tuple["RRFDTransformer", NDArray[Any]]:
        """This grey transformer and its vectors, as if the images had three equal channels."""
        colour = clone(self)
        colour.embedding_ = replace(self.embedding_, channels=3)
        # Whatever a grey image is like, its colour entries are those of a black one.
        black = Descriptors(self.settings, 3, empty_columns(self.settings, 3, (1,)))
        widened = colour.transform(black).astype(vectors.dtype).repeat(len(vectors), axis=0)
        widened[:, np.isin(colour.get_feature_names_out(), self.get_feature_names_out())] = vectors
        return colour, widened

    @property
    def settings(self) -> Settings:
        # The vectors pool the Radon keys by type, so finer bins would be wasted work.
        return Settings(bin_size=1, local=True, downscale=self.downscale)

    def _given(self, X: Any) -> Descriptors | None:
        return given_descriptors(X, self.settings, ignore=["bin_size"])

    def _embedding(self, channels: int, depth: int) -> Embedding:
        return Embedding(channels, self.illumination, bool(self.oriented), depth)

    def _embedding_for(self, descriptors: Descriptors) -> Embedding:
        return self._embedding(descriptors.channels, descriptors.depth)

    def _vectors(self, X: Any, embedding: Embedding) -> Floats:
        def embed(part: Descriptors) -> Floats:
            part = pool_keys(part).with_channels(embedding.channels)
            both = [embedding.local(part)[0], _RADON_WEIGHT * embedding.radon(part)]
            return np.hstack(both, dtype=np.float64)

        width = len(embedding.local_names() + embedding.radon_names())
        check_result_size(
            8 * width * count_of(X), "The vectors", "transform fewer images at a time"
        )
        settings = X.settings if isinstance(X, Descriptors) else self.settings
        return stack(map_descriptors(embed, X, settings, self.n_jobs), width)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags
