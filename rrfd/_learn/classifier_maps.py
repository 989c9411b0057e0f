"""The default classifier's maps, which go by the local key alone."""

from dataclasses import replace
from functools import partial

import numpy as np

from .._io.channels import common_channels
from .._io.raster import Raster
from .._scenes.drawing import Drawing
from .._scenes.maps import Match, map_grid, texture_drawing
from .._scenes.painting import Painter
from .._utils.types import Floats
from .classifier import Classifier
from .footprint import Footprint

_MOSTLY_RIM = 48  # in a square under this side, what the filters see past the edge matters


def classifier_drawing(
    model: Classifier, raster: Raster, window: int, stride: int, output: str
) -> Drawing:
    common_channels([raster.channels, model.embedding.channels])
    grid = map_grid(raster, window, stride, len(model.classes), model.embedding.recipe.pooled)
    scorer = partial(_scores, _for_windows(model, window, model.footprint.side), raster.depth)
    painter, match = Painter(model.classes, output), _match(model.footprint, window)
    return texture_drawing(grid, scorer, painter, match)._replace(names=model.classes)


def _match(trained: Footprint, window: int) -> Match:
    """How windows of this side stand to the training images. Small ones are cut out too."""
    cut_out = trained.cut_out and max(trained.side, window) < _MOSTLY_RIM
    return Match(cut_out, trained.window / window)


def _for_windows(model: Classifier, window: int, trained_on: int) -> Classifier:
    similarity = model.discriminant.similarity.for_smaller_images(window, trained_on)
    discriminant = replace(model.discriminant, similarity=similarity.in_single_precision())
    grey = model.grey and _for_windows(model.grey, window, trained_on)
    return replace(model, discriminant=discriminant, grey=grey)


def _scores(model: Classifier, depth: int, sums: Floats, centres: Floats) -> Floats:
    scores = np.empty((len(sums), len(model.classes)))
    for own, rows in model.share_out(sums, centres):
        own_centres = centres if centres.ndim == 1 else centres[rows]
        vectors = own.embedding.windows(sums[rows], own_centres, depth)
        scores[rows] = own.discriminant.scores(vectors, None)
    return scores
