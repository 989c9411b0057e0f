"""Figures, with matplotlib. Each function returns its ``Figure``.

Given ``ax=``, a function draws its main panel there and does not touch pyplot.
Labels and file names are drawn as plain text, never as TeX or mathtext.
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import TABLEAU_COLORS, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import ArrayLike, NDArray

from ._io.previews import PLOTTED_SIDE, as_rgb, preview_step
from ._io.raster import Raster
from ._io.sources import as_collection, source, sources
from ._learn.confusion import count_confusion
from ._radon.key_contents import key_pairs, recovered_image
from ._radon.projection import radon
from ._radon.settings import RadonSettings
from ._utils.text import printable
from .evaluation import PAPER, Evaluation, Method, random_splits

__all__ = [
    "accuracy_by_angle_step",
    "confusion",
    "heat_map",
    "key_histogram",
    "key_image",
    "neighbours",
    "sinogram",
    "texture_map",
]

_PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


def sinogram(image: Any, angles: ArrayLike | None = None, *, ax: Axes | None = None) -> Figure:
    """Draw an image beside its Radon transform.

    Parameters
    ----------
    image : array, path or Pillow image
        The picture.
    angles : array of float, optional
        In degrees; by default 0, 1, ..., 179.
    ax : matplotlib.axes.Axes, optional
        Where to draw the transform alone; by default both go in a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure drawn in.
    """
    degrees = np.sort(np.arange(180) if angles is None else np.atleast_1d(angles))
    values = np.atleast_3d(radon(image, degrees)).mean(axis=2)
    ax = ax or _beside(image, 9, 4)
    offsets = np.arange(len(values)) - (len(values) - 1) / 2
    mesh = ax.pcolormesh(degrees, offsets, values, cmap="magma", rasterized=True)
    ax.set(xlabel="angle α (degrees)", ylabel="offset s (pixels)", title="sinogram")
    ax.figure.colorbar(mesh, ax=ax, label="line integral")
    return ax.figure.figure


def key_image(
    image: Any, key: int, angle_step: float = 30, bin_size: float = 0.1, *, ax: Axes | None = None
) -> Figure:
    """Draw an image beside what one key holds of it: the key's Radon pixels, projected back.

    Parameters
    ----------
    image : array, path or Pillow image
        The picture.
    key : int
        The key's number, from 0; there are 110 by default.
    angle_step : float, default 30
        Degrees between projections, as in :func:`rrfd.describe`.
    bin_size : float, default 0.1
        Width of the invariants' bins, as in :func:`rrfd.describe`.
    ax : matplotlib.axes.Axes, optional
        Where to draw what the key holds alone; by default both go in a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure drawn in.
    """
    recovered = recovered_image(source(image), key, RadonSettings(angle_step, bin_size))
    ax = ax or _beside(image, 8, 4.2)
    _show(ax, recovered, f"recovered from key {key}")
    return ax.figure.figure


def key_histogram(
    image: Any, key: int, angle_step: float = 30, bin_size: float = 0.1, *, ax: Axes | None = None
) -> Figure:
    """Draw the histogram of one key's pairs, along their two principal axes.

    Parameters
    ----------
    image : array, path or Pillow image
        The picture.
    key : int
        The key's number, from 0; there are 110 by default.
    angle_step : float, default 30
        Degrees between projections, as in :func:`rrfd.describe`.
    bin_size : float, default 0.1
        Width of the invariants' bins, as in :func:`rrfd.describe`.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default in a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure drawn in.
    """
    pairs = key_pairs(source(image), key, RadonSettings(angle_step, bin_size))
    pairs -= pairs.mean(axis=0)
    directions = np.linalg.eigh(pairs.T @ pairs)[1]
    ax = ax or _new_figure(5.2, 4).subplots()
    mesh = ax.hist2d(pairs @ directions[:, -1], pairs @ directions[:, -2], 20, cmap="magma")[3]
    ax.set(xlabel="first principal axis", ylabel="second principal axis", title=f"key {key}")
    ax.figure.colorbar(mesh, ax=ax, label="pairs")
    return ax.figure.figure


def accuracy_by_angle_step(
    images: Any,
    labels: ArrayLike,
    angle_steps: Sequence[float] = (10, 15, 20, 30, 45, 60, 90),
    train_per_class: Sequence[int] = (5,),
    splits: int = 10,
    groups: ArrayLike | None = None,
    method: Method = PAPER,
    *,
    ax: Axes | None = None,
) -> Figure:
    """Measure and draw the accuracy at each angle step, with its deviation over the splits.

    Parameters
    ----------
    images : collection
        Images as :func:`rrfd.describe` takes them. They are described once for each step.
    labels : array of shape (images,)
        The class of each image.
    angle_steps : sequence of float
        The steps to compare, in degrees. Each must divide 180.
    train_per_class : sequence of int, default (5,)
        The numbers of training images a class. Each gets a curve.
    splits : int, default 10
        Random splits for each point.
    groups : array of shape (images,), optional
        The specimen that each image shows, which never stands on both sides of a split.
    method : rrfd.evaluation.Method, default PAPER
        The classifier to measure.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default in a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure drawn in.
    """
    methods = [
        replace(method, settings=replace(method.settings, angle_step=step)) for step in angle_steps
    ]
    for size in train_per_class:
        next(random_splits(labels, size, splits, groups=groups))  # checks them before any work
    opened, table = list(sources(images)), []
    for stepped in methods:
        evaluation = Evaluation(opened, labels, groups, stepped)
        table.append([evaluation.accuracies(evaluation.splits(t, splits)) for t in train_per_class])
    ax = ax or _new_figure(6, 4).subplots()
    for count, percent in zip(train_per_class, 100 * np.swapaxes(table, 0, 1), strict=True):
        mean, deviation = percent.mean(axis=1), percent.std(axis=1)
        ax.errorbar(angle_steps, mean, deviation, marker="o", capsize=3, label=str(count))
    ax.set(xlabel="angle step (degrees)", ylabel="accuracy (%)", xticks=angle_steps)
    ax.legend(title="training images a class")
    return ax.figure.figure


def confusion(
    images: Any, truth: ArrayLike, predicted: ArrayLike, most: int = 12, *, ax: Axes | None = None
) -> Figure:
    """Draw the confusion matrix, and some of the misclassified images.

    Parameters
    ----------
    images : collection
        Images as :func:`rrfd.describe` takes them. Only those that are shown are read.
    truth : array of shape (images,)
        The right labels.
    predicted : array of shape (images,)
        The classifier's labels.
    most : int, default 12
        How many misclassified images to show at most, spread evenly over them.
    ax : matplotlib.axes.Axes, optional
        Where to draw the matrix alone; by default both go in a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure drawn in.
    """
    opened = list(sources(images))
    truth, predicted = np.asarray(truth), np.asarray(predicted)
    if not 0 < len(opened) == len(truth) == len(predicted):
        raise ValueError("Give one true and one predicted label for each image.")
    classes, codes = np.unique([*truth, *predicted], return_inverse=True)
    true_codes, predicted_codes = codes.reshape(2, -1)
    truth, predicted = classes[true_codes], classes[predicted_codes]
    counts = count_confusion(true_codes, predicted_codes, len(classes))
    if ax is not None:
        _draw_counts(ax, counts, classes)
        return ax.figure.figure

    figure = _new_figure(12, 5.5)
    left, right = figure.subfigures(1, 2, squeeze=False)[0]
    _draw_counts(left.subplots(), counts, classes)
    wrong = np.flatnonzero(truth != predicted)
    shown = wrong[np.linspace(0, len(wrong) - 1, min(most, len(wrong))).astype(int)]
    right.suptitle(f"{len(shown)} of {len(wrong)} misclassified")
    for place, i in enumerate(shown):
        cell = right.add_subplot(-(-len(shown) // 4), 4, place + 1)
        _show(cell, opened[i], f"{printable(truth[i])}\nas {printable(predicted[i])}", 8)
    return figure


def _draw_counts(axes: Axes, counts: NDArray[Any], classes: NDArray[Any]) -> None:
    axes.imshow(np.sqrt(counts), cmap="Blues")
    names, size = list(map(printable, classes)), min(10, 240 / len(classes))
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right", size=size, **_PLAIN)
    axes.set_yticks(range(len(names)), names, size=size, **_PLAIN)
    axes.set(xlabel="predicted", ylabel="true", title=f"{counts.trace() / counts.sum():.1%} right")
    for row, column in np.argwhere(counts):
        count = counts[row, column]
        colour = "white" if count > counts.max() / 3 else "black"
        axes.text(column, row, str(count), ha="center", va="center", color=colour, size=size)


def neighbours(query: Any, images: Any, distances: ArrayLike, names: Any = None) -> Figure:
    """Draw a query beside its neighbours.

    Parameters
    ----------
    query : array, path or Pillow image
        The image that was searched for.
    images : collection
        Its neighbours, in order.
    distances : array of float
        One for each neighbour.
    names : sequence of str, optional
        A title for each neighbour; by default its file's name.

    Returns
    -------
    matplotlib.figure.Figure
        A new figure.
    """
    images = list(as_collection(images, "images"))
    if names is None:
        names = [os.path.basename(x) if isinstance(x, str | os.PathLike) else "" for x in images]
    if not len(images) == len(names) == np.size(distances):
        raise ValueError("Give one distance, and one name if any, for each neighbour.")
    count = len(images) + 1
    figure = _new_figure(2 * count, 2.5)
    first, *cells = figure.subplots(1, count, squeeze=False)[0]
    _show(first, query, "query")
    for cell, image, name, apart in zip(cells, images, names, np.ravel(distances), strict=True):
        _show(cell, image, f"{printable(name)}\ndistance {apart:.2f}", 8)
    return figure


def texture_map(
    image: Any, labels: ArrayLike, classes: ArrayLike | None = None, *, ax: Axes | None = None
) -> Figure:
    """Draw an image beside its map.

    Parameters
    ----------
    image : array, path or Pillow image
        The picture.
    labels : array of shape (height, width) or (height, width, classes)
        Any result of ``predict_map`` or of :func:`rrfd.segment`. Masked pixels stay uncoloured.
    classes : array, optional
        The names for a map of indices or of probabilities.
    ax : matplotlib.axes.Axes, optional
        Where to draw the map over the image alone; by default both go in a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure drawn in.
    """
    image, labels = source(image), np.ma.asarray(labels)
    if labels.shape[:2] != (shape := Raster.open(image).shape[:2]):
        raise ValueError(f"The map has shape {labels.shape}, but the image is {shape}.")
    if labels.ndim == 3:
        labels = np.ma.array(labels.argmax(axis=2), mask=np.ma.getmaskarray(labels)[..., 0])
    step = preview_step(shape, PLOTTED_SIDE)
    labels = labels[::step, ::step]
    present = np.unique(labels.compressed())
    codes = np.searchsorted(present, labels.data).clip(max=len(present) - 1)
    colours = _distinct_colours(len(present))
    overlay = colours[codes]
    overlay[..., 3] = 0.45 * ~np.ma.getmaskarray(labels)

    columns = 1 + len(present) // 20
    panel = ax or _beside(image, 9 + columns, 4.6)
    _show(panel, image, "map")
    panel.imshow(overlay, interpolation="nearest")  # a blend could be a third class's colour
    are_indices = classes is not None and present.dtype.kind in "iu"
    names = np.asarray(classes)[present] if are_indices else present
    patches = [Patch(color=colour, alpha=0.7) for colour in colours[: len(present)]]
    # The names are set afterwards, because a legend drops any that starts with an underscore.
    blanks = ["class"] * len(names)
    if ax is None:
        legend = panel.figure.legend(
            patches, blanks, loc="outside right center", frameon=False, ncols=columns
        )
    else:  # within the panel, as the room around it is its neighbours'
        legend = ax.legend(patches, blanks, loc="upper right", fontsize="small", ncols=columns)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=printable(name), **_PLAIN)
    return panel.figure.figure


def heat_map(
    image: Any, heat: ArrayLike, threshold: float | None = None, *, ax: Axes | None = None
) -> Figure:
    """Draw a detector's heat map over its image.

    Parameters
    ----------
    image : array, path or Pillow image
        The picture.
    heat : array of shape (height, width)
        From ``anomaly_map``. Ordinary surface and masked pixels stay uncoloured.
    threshold : float, optional
        The detector's ``threshold_``. What is above it gets an outline, and it sets the colours, so
        that those of different images compare.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default in a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure drawn in.
    """
    image, values = source(image), np.ma.masked_invalid(heat).filled(0)
    if values.shape != (shape := Raster.open(image).shape[:2]):
        raise ValueError(f"The heat map has shape {values.shape}, but the image is {shape}.")
    step = preview_step(shape, PLOTTED_SIDE)
    for axis, side in enumerate(shape):  # a block's highest heat, lest thinning lose a pinhole
        values = np.maximum.reduceat(values, range(0, side, step), axis)
    top = max(values.max(), 1.5) if threshold is None else 2 * threshold - 1
    ax = ax or _new_figure(6.4, 5.2).subplots()
    _show(ax, image, f"score {values.max():.2f}")
    opacity = 0.7 * np.clip(3 * (values - 1) / (top - 1) - 0.5, 0, 1)
    shown = ax.imshow(values, "plasma", vmin=min(1, top), vmax=max(1, top), alpha=opacity)
    bar = ax.figure.colorbar(ScalarMappable(shown.norm, shown.cmap), ax=ax, label="heat")
    if threshold is not None:
        bar.ax.axhline(threshold, color="cyan")
        if values.min() < threshold < values.max():
            ax.contour(values, [threshold], colors="cyan", linewidths=0.8)
    return ax.figure.figure


def _new_figure(width: float, height: float) -> Figure:
    import matplotlib.pyplot as plt  # only here, so that drawing in given axes does without it

    return plt.figure(figsize=(width, height), layout="constrained")


def _beside(image: Any, width: float, height: float) -> Axes:
    """Empty axes to the right of the image, in a new figure."""
    figure = _new_figure(width, height)
    _show(figure.add_subplot(1, 2, 1), image, "image")
    return figure.add_subplot(1, 2, 2)


def _distinct_colours(count: int) -> NDArray[np.float64]:
    """At least ``count`` RGBA colours. A style's own cycle may be short, and so repeat.

    After matplotlib's usual ten, each is the point of an RGB grid that is farthest from all before.
    """
    colours = list(to_rgba_array(list(TABLEAU_COLORS)))
    levels = np.linspace(0.1, 0.9, 8 + int(np.cbrt(count)))
    grid = to_rgba_array(np.array(list(product(levels, repeat=3))))
    gaps = np.square(grid[:, None] - colours).sum(axis=2).min(axis=1)
    while len(colours) < count:
        colours.append(grid[gaps.argmax()])
        gaps = np.minimum(gaps, np.square(grid - colours[-1]).sum(axis=1))
    return np.array(colours)


def _show(axes: Axes, image: Any, title: str, size: float = 12) -> None:
    """Show 8-bit pixels as they are and stretch any others. Outside the mask is clear."""
    raster = Raster.open(image)
    pixels, inside = raster.thinned(preview_step(raster.shape, PLOTTED_SIDE))
    axes.imshow(np.dstack([as_rgb(pixels, inside), inside]))
    axes.set_title(title, size=size, **_PLAIN)
    axes.set_axis_off()
