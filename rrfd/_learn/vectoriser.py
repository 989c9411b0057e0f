"""From images to the vectors of the transformer and the index."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._features.describing import (
    as_descriptors,
    count_of,
    given_descriptors,
    map_descriptors,
    settings_for_fit,
    stack,
)
from .._features.descriptors import Descriptors, empty_columns
from .._features.embedding import Embedding, pool_keys
from .._features.settings import Settings
from .._io.channels import SameChannels, usual_depth
from .._io.layouts import find_alpha, refuse_one_image
from .._io.sources import Source, sources
from .._utils.checks import check_count
from .._utils.limits import check_result_size
from .._utils.threads import run
from .._utils.types import Floats


@dataclass(frozen=True)
class Vectoriser:
    """An embedding, and how it reads images: at which scale, and whether they have alpha."""

    embedding: Embedding
    downscale: int = 1
    alpha: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "downscale", check_count("downscale", self.downscale))

    @property
    def settings(self) -> Settings:
        # The vectors pool the Radon keys by type, so finer bins would be wasted work.
        chosen = Settings(bin_size=1, local=True, downscale=self.downscale)
        return replace(chosen, recipe=self.embedding.recipe.for_vectors, alpha=self.alpha)

    @property
    def parameters(self) -> dict[str, Any]:
        """The estimator's parameters that fitting fixed."""
        return self.embedding.parameters | {"downscale": self.downscale}

    @property
    def names(self) -> list[str]:
        """A name for each entry of the vectors."""
        return self.embedding.local_names() + self.embedding.radon_names()

    def check_collection(self, images: Any) -> None:
        refuse_one_image(images, self.embedding.channels, self.alpha)

    def fit(self, images: Any, n_jobs: int | None) -> Self:
        """The same options, for these images' channels and depth. They are not described."""
        if (given := self._given(images, "recipe")) is not None:
            embedding = self.embedding.fitted_to(given)
            return replace(self, embedding=embedding, alpha=given.settings.alpha)
        (images, alpha), same = find_alpha(images), SameChannels()

        def look(image: Source) -> tuple[int, int]:
            picture = image.with_alpha(alpha).open()
            same.check(picture.pixels.shape[2], picture.name)
            return picture.pixels.shape[2], picture.depth

        counts, depths = zip(*list(run(look, sources(images), n_jobs)) or [(1, 0)], strict=True)
        embedding = replace(self.embedding, channels=max(counts), depth=usual_depth(depths))
        return replace(self, embedding=embedding, alpha=alpha)

    def fit_transform(self, images: Any, n_jobs: int | None) -> tuple[Self, Floats]:
        """``fit``, and the images' vectors, reading each image once."""
        described = self._given(images, "recipe")
        if described is None:
            described = as_descriptors(*settings_for_fit(images, self.settings), n_jobs)
        fitted = self.fit(described, n_jobs)
        return fitted, fitted.transform(described, n_jobs)

    def describe(self, images: Any, n_jobs: int | None) -> Descriptors:
        """The compact descriptors that the vectors are made from."""
        self.check_collection(images)
        given = self._given(images)
        return as_descriptors(images, self.settings, n_jobs) if given is None else given

    def transform(self, images: Any, n_jobs: int | None = None) -> Floats:
        self.check_collection(images)
        embedding, settings, width = self.embedding, self.settings, len(self.names)
        if (given := self._given(images)) is not None:
            images, settings = given, replace(given.settings, recipe=settings.recipe)

        def embed(part: Descriptors) -> Floats:
            part = pool_keys(part)._with_channels(embedding.channels)
            radon = embedding.recipe.radon_weight * embedding.radon(part)
            vectors = np.hstack([embedding.local(part)[0], radon], dtype=np.float64)
            vectors[part._blank()] = np.nan
            return vectors

        size = 8 * width * count_of(images)
        check_result_size(size, "The vectors", "transform fewer images at a time")
        return stack(map_descriptors(embed, images, settings, n_jobs), width)

    def in_colour(self, vectors: NDArray[Any]) -> tuple[Self, NDArray[Any]]:
        """This grey vectoriser and its vectors, as if the images had three equal channels."""
        colour = replace(self, embedding=replace(self.embedding, channels=3))
        # Whatever a grey image is like, its colour entries are those of a black one.
        black = Descriptors(self.settings, 3, empty_columns(self.settings, 3, (1,)))
        black._telling_counts()[:] = 1  # or it would be a blank window
        widened = colour.transform(black).astype(vectors.dtype).repeat(len(vectors), axis=0)
        widened[:, np.isin(colour.names, self.names)] = vectors
        return colour, widened

    def _given(self, images: Any, *ignore: str) -> Descriptors | None:
        """``images`` as descriptors of any ``bin_size``, or None if they are pictures."""
        return given_descriptors(images, self.settings, ["bin_size", *ignore])
