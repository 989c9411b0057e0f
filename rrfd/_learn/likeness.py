"""Vectors that say which images look alike, whichever method classifies them."""

from .._features.descriptors import Descriptors
from .._features.embedding import Embedding


def plain_embedding(described: Descriptors, illumination: str, oriented: bool = False) -> Embedding:
    """The embedding for these images. The paper's illumination is nearest to "gain"."""
    return Embedding(1, illumination.replace("paper", "gain"), oriented).fitted_to(described)
