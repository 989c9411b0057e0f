"""Sketches and vectors that say which images look alike, whichever method classifies them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._features.describing import map_descriptors
from .._features.descriptors import Descriptors
from .._features.embedding import Embedding
from .._utils.blas import single_threaded_blas


def plain_embedding(described: Descriptors, illumination: str, oriented: bool = False) -> Embedding:
    """The embedding for these images. The paper's illumination is nearest to "gain"."""
    return Embedding(1, illumination.replace("paper", "gain"), oriented).fitted_to(described)


def looks_of(
    described: Descriptors, embedding: Embedding, n_jobs: int | None
) -> list[NDArray[Any]]:
    """Each image's sketch, its local vector and that vector's zooms, as three arrays."""

    def measure(part: Descriptors) -> tuple[NDArray[Any], ...]:
        return part._sketches(), *embedding.local(part)

    with single_threaded_blas():
        parts = map_descriptors(measure, described, described.settings, n_jobs)
        return list(map(np.concatenate, zip(*parts, strict=True)))
