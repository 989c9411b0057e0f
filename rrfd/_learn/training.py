"""Fitting the default classifier to images, of which only a chunk is held at a time."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._features.describing import as_descriptors, given_descriptors, map_descriptors
from .._features.descriptors import Descriptors
from .._features.embedding import Embedding
from .._features.settings import Settings
from .._io.sources import sources
from .._utils.blas import single_threaded_blas
from .._utils.threads import spans
from .._utils.types import Codes
from .classifier import Anchors, Classifier
from .kernel_discriminant import ANCHORS, LANDMARKS, Samples, fit_discriminant, spread_over_classes

# What can be indexed by rows: descriptors, or an object array of images that are not yet opened.
Indexable = Descriptors | NDArray[np.object_]

_COPIED_ROWS = 4096  # picking rows of descriptors copies them, so that is done a few at a time


def indexable(images: Any, settings: Settings) -> Indexable:
    """The images or descriptors, in a form that has a length and can be indexed."""
    given = given_descriptors(images, settings, ignore=["recipe"])
    return np.fromiter(sources(images), object) if given is None else given


def fit_classifier(
    images: Indexable,
    classes: NDArray[Any],
    codes: Codes,
    groups: Codes | None,
    settings: Settings,
    embedding: Embedding,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Classifier:
    """Fit to images whose labels are ``classes[codes]``.

    ``embedding`` gives the options, and the images give its channels and depth. Descriptors keep
    their recipe.
    """
    copied_rows = len(codes)
    if isinstance(images, Descriptors):
        settings, copied_rows = replace(settings, recipe=images.settings.recipe), _COPIED_ROWS

    # The landmarks come first: they fix the channels, and the rest are compared with some.
    first = np.sort(spread_over_classes(codes, LANDMARKS))
    rest = np.setdiff1d(np.arange(len(codes)), first)
    described = as_descriptors(images[first], settings, n_jobs, progress)
    embedding = embedding.fitted_to(described)
    if _is_grey_stored_as_rgb(described):
        embedding = replace(embedding, channels=1)
    anchor_rows = np.searchsorted(first, spread_over_classes(codes, ANCHORS))
    anchors = Anchors(described[anchor_rows], embedding)

    def sample(part: Descriptors) -> Samples:
        converted = part._with_channels(embedding.channels)
        vectors, zooms = embedding.local(converted)
        return Samples(vectors, zooms, converted._fingerprints(), anchors.distances(part))

    def parts() -> Iterator[Samples]:
        yield from map_descriptors(sample, described, settings, n_jobs)
        for some in spans(len(rest), copied_rows):
            yield from map_descriptors(sample, images[rest[some]], settings, n_jobs, progress)

    with single_threaded_blas():
        samples = _in_rows(parts(), np.concatenate([first, rest]))
        discriminant = fit_discriminant(samples, codes, groups, n_jobs)
    used_anchors = anchors if discriminant.radon_weight else None
    return Classifier(classes, settings, embedding, used_anchors, discriminant)


def _is_grey_stored_as_rgb(descriptors: Descriptors) -> bool:
    """Such images make a grey model, as the same ones stored as grey would."""
    colour = (
        descriptors.columns[name][:, length:]
        for name, length in descriptors.settings.statistic_lengths(1).items()
    )
    return descriptors.channels == 3 and not any(map(np.any, colour))


def _in_rows(parts: Iterator[Samples], rows: Codes) -> Samples:
    """Put consecutive chunks into these rows, without holding them all twice."""
    head, done = next(parts), 0
    whole: list[Any] = [np.empty((len(rows), part.shape[1]), part.dtype) for part in head]
    for chunk in chain([head], parts):
        for column, part in zip(whole, chunk, strict=True):
            column[rows[done : done + len(chunk.vectors)]] = part
        done += len(chunk.vectors)
    return Samples(*whole)
