"""Fitting the default classifier to images, of which only a chunk is held at a time."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._features.describing import (
    as_descriptors,
    given_descriptors,
    map_descriptors,
    settings_for_fit,
)
from .._features.descriptors import Descriptors
from .._features.embedding import Embedding
from .._features.settings import Settings
from .._io.sources import sources
from .._utils.blas import single_threaded_blas
from .._utils.progress import Progress
from .._utils.threads import spans
from .._utils.types import Codes, Mask, Vectors
from .camera import camera_directions
from .classifier import Anchors, Classifier
from .colour import class_colours, embedding_for, is_neutral
from .copy_counts import NearCopies, summarise_copies
from .footprint import footprint_of
from .holding_out import rows_to_hold_out
from .metric import MOST_TRIED, Nuisance, vector_parts
from .model_selection import fit_discriminant
from .near_copies import distinct_rows, near_copy_groups
from .similarity import ANCHORS, LANDMARKS, Samples, radon_scales, spread_over_classes

# What can be indexed by rows: descriptors, or an object array of images that are not yet opened.
Indexable = Descriptors | NDArray[np.object_]

_COPIED_ROWS = 4096  # picking rows of descriptors copies them, so that is done a few at a time


def indexable(images: Any, settings: Settings) -> Indexable:
    """The images or descriptors, in a form that has a length and can be indexed."""
    given = given_descriptors(images, settings, ignore=["recipe"])
    return np.fromiter(sources(images), object) if given is None else given


def blank_rows(images: Indexable) -> Mask:
    """Which rows are windows outside their mask, which show nothing to learn from."""
    return images._blank() if isinstance(images, Descriptors) else np.zeros(len(images), bool)


def fit_classifier(
    images: Indexable,
    classes: NDArray[Any],
    codes: Codes,
    groups: Codes | None,
    settings: Settings,
    embedding: Embedding,
    n_jobs: int | None = None,
    progress: Progress = False,
) -> Classifier:
    """Fit to images whose labels are ``classes[codes]``. Those whose code is -1 are left out.

    ``embedding`` gives the options, and the images give its channels and depth. Descriptors keep
    their recipe. Without ``groups``, near copies are found and held out together.
    """
    images, settings = settings_for_fit(images, settings)
    copied_rows = _COPIED_ROWS if isinstance(images, Descriptors) else len(codes)
    used = np.flatnonzero(codes >= 0)
    codes, groups = codes[used], None if groups is None else groups[used]

    # The landmarks come first: they fix the channels, and the rest are compared with some.
    first = np.sort(spread_over_classes(codes, max(LANDMARKS, len(classes))))
    rest = np.setdiff1d(np.arange(len(codes)), first)
    needed = replace(settings, recipe=settings.recipe.for_models)
    described = as_descriptors(images[used[first]], needed, n_jobs, progress)
    embedding, colours = embedding_for(described, codes[first], embedding)
    anchor_rows = spread_over_classes(codes, ANCHORS)
    anchors = Anchors(described[np.searchsorted(first, anchor_rows)], embedding)

    # Changes of camera are tried on landmarks alone, so the rest need no swatch.
    light = replace(settings, recipe=needed.recipe.without("swatch"))

    def measure(part: Descriptors) -> tuple[NDArray[Any], ...]:
        converted = part._with_channels(embedding.channels)
        sample = Samples(*embedding.local(converted), anchors.distances(part))
        return converted._fingerprints(), part._sketches(), *sample

    def parts() -> Iterator[tuple[NDArray[Any], ...]]:
        yield from map_descriptors(measure, described, light, n_jobs)
        for some in spans(len(rest), copied_rows):
            yield from map_descriptors(measure, images[used[rest[some]]], light, n_jobs, progress)

    with single_threaded_blas():
        fingerprints, sketches, *measured = _in_rows(parts(), np.concatenate([first, rest]))
        samples, copies = Samples._make(measured), NearCopies()
        among_anchors = samples.distances[anchor_rows]
        kept, stand_in = distinct_rows(np.column_stack([codes, fingerprints]))
        if len(kept) < len(codes):  # exact duplicates count once
            samples, sketches = samples.take(kept), sketches[kept]
        if groups is None:
            groups, copies = _copies_as_groups(samples.vectors, sketches, codes[kept], n_jobs)
        else:
            groups = groups[kept]
        del measured, sketches
        _, among_first, among_kept = np.intersect1d(first, kept, True, return_indices=True)
        held = described if len(among_first) == len(first) else described[among_first]
        held_codes = codes[first][among_first]
        nuisance = _nuisance(held, held_codes, settings, embedding, n_jobs)
        nuisance = nuisance._replace(rows=among_kept[nuisance.rows])
        radon = radon_scales(among_anchors, groups[stand_in[anchor_rows]])
        fitted = fit_discriminant(samples, codes[kept], groups, nuisance, radon, n_jobs)
        used_anchors = anchors if fitted.radon_weight else None
        model = Classifier(
            classes, settings, embedding, used_anchors, fitted, None, copies, footprint_of(held)
        )
        if embedding.channels != 3:
            return model
        grey = _grey_model(model, held, held_codes, groups[among_kept], n_jobs)

    # Where a class is grey, being grey is evidence, unless the intensity alone does as well.
    has_grey_class = is_neutral(class_colours(colours, codes[first])).any()
    if (
        grey
        and has_grey_class
        and not grey.discriminant.held_out_accuracy >= fitted.held_out_accuracy
    ):
        return model
    return replace(model, grey=grey)


def _nuisance(
    described: Descriptors,
    codes: Codes,
    settings: Settings,
    embedding: Embedding,
    n_jobs: int | None,
) -> Nuisance:
    rows = np.sort(spread_over_classes(codes, MOST_TRIED))
    directions: Vectors = np.empty(0, np.float32)
    if "swatch" in settings.recipe.statistics:
        directions = camera_directions(described[rows], embedding, n_jobs)
    return Nuisance(vector_parts(embedding), rows, directions)


def _copies_as_groups(
    vectors: Vectors, sketches: NDArray[np.uint16], codes: Codes, n_jobs: int | None
) -> tuple[Codes, NearCopies]:
    """Group the held-out rows with their near copies, except in a class that is one specimen."""
    groups = near_copy_groups(vectors, sketches, codes, rows_to_hold_out(codes), n_jobs)
    copies = summarise_copies(codes, groups)
    alone = np.isin(codes, copies.split_classes)
    groups[alone] = groups.max() + 1 + np.arange(alone.sum())
    return groups, copies


def _grey_model(
    model: Classifier, described: Descriptors, codes: Codes, groups: Codes, n_jobs: int | None
) -> Classifier | None:
    """A model of these training images' intensity, by the local key alone."""
    if len(np.unique(codes)) < len(model.classes):
        return None
    embedding = replace(model.embedding, channels=1)
    parts = map_descriptors(embedding.local, described, described.settings, n_jobs)
    samples = Samples._make([*_in_rows(parts, np.arange(len(codes))), np.empty((len(codes), 0))])
    nuisance = _nuisance(described, codes, model.settings, embedding, n_jobs)
    fitted = fit_discriminant(samples, codes, groups, nuisance, (1.0, np.inf), n_jobs)
    return Classifier(model.classes, model.settings, embedding, None, fitted)


def _in_rows(parts: Iterator[tuple[NDArray[Any], ...]], rows: Codes) -> list[NDArray[Any]]:
    """Put consecutive chunks of several tables into these rows, without holding them all twice."""
    head, done = next(parts), 0
    tables = [np.empty((len(rows), part.shape[1]), part.dtype) for part in head]
    for chunk in chain([head], parts):
        for table, part in zip(tables, chunk, strict=True):
            table[rows[done : done + len(part)]] = part
        done += len(chunk[0])
    return tables
