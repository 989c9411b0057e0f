"""Telling real colour from grey that is stored as RGB, with rounding or codec noise."""

from dataclasses import replace

import numpy as np

from .._features.descriptors import Descriptors
from .._features.embedding import Embedding, plane_moments
from .._utils.types import Codes, Floats, Mask

# Strengths of colour, as shares of the brightness.
_NEUTRAL = 0.005  # about one level of 8 bits, so such an image is grey
_FAINT = 0.03  # what a codec or a colour sensor may add to grey
_DISTINCT = 0.002  # the least difference between classes' tints that is believed


def colour_of(sums: Floats, centres: Floats, illumination: str) -> Floats:
    """The means of the two colour planes, then their deviation, over the brightness: (images, 3).

    The images are RGB or grey.
    """
    if centres.shape[-1] == 1:
        return np.zeros((len(sums), 3))
    means, variances = plane_moments(sums, centres)
    deviation = np.sqrt(variances[:, 0])
    offset = 4 * deviation if illumination == "affine" else means[:, 0]
    brightness = np.hypot(offset, deviation) + 1e-100
    # On a large offset, colour that varies as much as the intensity is no noise.
    contrast = np.clip(8 * deviation, brightness / 100, brightness)
    variation = np.sqrt(variances[:, 1:].sum(axis=1)) / contrast
    return np.column_stack([means[:, 1:] / brightness[:, None], variation])


def is_neutral(colours: Floats) -> Mask:
    return np.asarray(np.linalg.norm(colours, axis=1) < _NEUTRAL)


def class_colours(colours: Floats, codes: Codes) -> Floats:
    """Each class's median colour, which a stray tinted or grey image does not move."""
    return np.array([np.median(colours[codes == code], axis=0) for code in range(codes.max() + 1)])


def embedding_for(
    described: Descriptors, codes: Codes, options: Embedding
) -> tuple[Embedding, Floats]:
    """The labelled images' embedding, grey unless their colour is real; and their colours."""
    embedding, columns = options.fitted_to(described), described.columns
    if embedding.channels != 3:
        return embedding, np.empty((0, 3))
    colours = colour_of(columns[embedding.recipe.key], columns["centres"], embedding.illumination)
    return replace(embedding, channels=3 if _has_real_colour(colours, codes) else 1), colours


def _has_real_colour(colours: Floats, codes: Codes) -> bool:
    """Whether some class is plainly coloured, or faint colour tells the classes apart."""
    typical = class_colours(colours, codes)
    if is_neutral(typical).all():
        return False
    within = np.median(np.abs(colours - typical[codes]), axis=0)
    distinct = typical.std(axis=0) > 3 * within + _DISTINCT
    return bool(np.linalg.norm(typical, axis=1).max() > _FAINT or distinct.any())
