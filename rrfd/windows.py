"""Descriptors of the windows and the regions of one image, which is read a tile at a time."""

from dataclasses import replace
from itertools import product, starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._core import kernels
from .canvas import TILE_BYTES, TILE_SIDE, Canvas, Cuts
from .describing import describe, describe_pictures
from .descriptors import Descriptors, empty_columns, row_bytes
from .errors import ImageError
from .images import Picture, Source, source
from .limits import MIN_SIDE, check_result_size
from .local import sum_count
from .settings import Settings, check_count
from .threads import run_all, spans

_TASK_PIXELS = 1 << 19


def describe_windows(
    image: Any,
    window: int = 64,
    stride: int = 16,
    *,
    angle_step: float = 30,
    bin_size: float = 0.1,
    projection: str = "mean",
    local: bool = True,
    mask: Any = None,
    nodata: float | None = None,
    downscale: int = 1,
    n_jobs: int | None = None,
) -> Descriptors:
    """Describe every square window of one image.

    A window's Radon keys are those of its crop. Its local key comes from filtering the whole
    image once, so near the window's edge it sees the pixels beyond.

    Parameters
    ----------
    image : array, path or Pillow image
    window, stride : int
        The windows' side and spacing, in pixels after any downscaling.
    mask : boolean array, optional
        True inside. A window whose inside spans under 8 pixels a side gets Radon counts of zero,
        and a classifier gives it even odds.

    The other parameters are those of :func:`describe`.

    Returns
    -------
    Descriptors
        In row-major order; ``grid_shape`` is their (rows, columns). Window (i, j) has its top
        left corner at ``(i * stride, j * stride)``.

    Examples
    --------
    >>> describe_windows(np.random.default_rng(0).random((128, 96))).grid_shape
    (5, 3)
    """
    settings = Settings(angle_step, bin_size, projection, local, downscale)
    window, stride = check_count("window", window, MIN_SIDE), check_count("stride", stride)
    canvas = Canvas.open(image, mask, nodata, settings.downscale)
    if window > min(canvas.height, canvas.width):
        raise ImageError(
            f"{canvas.name} is {canvas.height} × {canvas.width} pixels at its working scale, too "
            f"small for window={window}; use a smaller window."
        )
    tops, lefts = (
        np.arange(0, side - window + 1, stride, dtype=np.int64)
        for side in (canvas.height, canvas.width)
    )
    check_result_size(
        row_bytes(settings, canvas.channels) * len(tops) * len(lefts),
        "The windows' descriptors",
        "raise stride",
    )
    grid = empty_columns(settings, canvas.channels, (len(tops), len(lefts)))
    grid["depths"][:] = canvas.depth

    # A tile of n windows a side has at most 2 (n + window / stride) cells a side.
    most_cells = int((TILE_BYTES / (8 * sum_count(canvas.channels))) ** 0.5)
    side = max(
        1, min(most_cells // 2 - window // stride, TILE_SIDE // (stride * settings.downscale))
    )
    for rows, columns in product(spans(len(tops), side), spans(len(lefts), side)):
        part = {name: column[rows, columns] for name, column in grid.items()}
        _fill_radon_keys(part, canvas, tops[rows], lefts[columns], window, settings, n_jobs)
        if settings.local:
            (ys, down), (xs, across) = _cuts(tops[rows], window), _cuts(lefts[columns], window)
            cells, part["centres"][:] = canvas.cells(ys, xs, n_jobs)
            part["local"][:] = kernels.box_sums(cells, down, across)
    flat = {name: column.reshape(-1, *column.shape[2:]) for name, column in grid.items()}
    return Descriptors(settings, canvas.channels, flat, (len(tops), len(lefts)))


def _cuts(starts: Cuts, window: int) -> tuple[Cuts, Cuts]:
    """Every edge of a window, and each window's first and last edge among them."""
    edges = np.stack([starts, starts + window], axis=1)
    cuts = np.unique(edges)
    return cuts, np.searchsorted(cuts, edges).astype(np.int64)


def _fill_radon_keys(
    grid: dict[str, NDArray[Any]],
    canvas: Canvas,
    tops: Cuts,
    lefts: Cuts,
    window: int,
    settings: Settings,
    n_jobs: int | None,
) -> None:
    tile = canvas.read(tops[0], tops[-1] + window, lefts[0], lefts[-1] + window)
    places = list(np.ndindex(len(tops), len(lefts)))

    def view(i: int, j: int) -> Picture | None:
        y, x = tops[i] - tops[0], lefts[j] - lefts[0]
        box = np.s_[y : y + window, x : x + window]
        if tile.mask is None or tile.mask[box].all():
            return Picture(tile.pixels[box], None, tile.name, tile.depth)
        try:
            return source(tile.pixels[box], tile.mask[box], name=tile.name).open()
        except ImageError:  # too little of the window is inside
            return None

    def work(some: slice) -> None:
        views = {place: picture for place in places[some] if (picture := view(*place))}
        if views:
            described = describe_pictures(
                list(views.values()), replace(settings, local=False), n_jobs
            )
            for name in ("counts", "gaussians"):
                grid[name][tuple(np.transpose(list(views)))] = described.columns[name]

    run_all(work, spans(len(places), max(1, min(128, _TASK_PIXELS // window**2))), n_jobs)


def describe_regions(image: Any, labels: Any, **options: Any) -> tuple[NDArray[Any], Descriptors]:
    """Describe each region of a label image, as ``skimage.measure.regionprops`` lists them.

    Parameters
    ----------
    image : array, path or Pillow image
    labels : integer array of the image's height and width
        0 is the background. Each region must span at least 8 pixels a side.
    **options
        As in :func:`describe`.

    Returns
    -------
    ids : ndarray
        The regions' labels, in rising order.
    descriptors : Descriptors
        One for each.

    Examples
    --------
    >>> labels = np.repeat([[0, 3, 7]], 20, axis=1).repeat(20, axis=0)
    >>> ids, descriptors = describe_regions(np.random.default_rng(0).random((20, 60)), labels)
    >>> ids.tolist(), len(descriptors)
    ([3, 7], 2)
    """
    from scipy.ndimage import find_objects

    canvas = Canvas.open(image, None, options.pop("nodata", None), 1)
    labels = np.asarray(labels)
    if (
        labels.shape != canvas.pixels.shape[:2]
        or labels.dtype.kind not in "uib"
        or labels.min() < 0
    ):
        raise ValueError(
            f"labels has shape {labels.shape} and dtype {labels.dtype}; it must hold integers "
            f"from 0 up, in the image's shape {canvas.pixels.shape[:2]}."
        )
    ids = np.unique(labels)
    ids = ids[ids > 0]
    # find_objects makes a slot for every number up to the largest, so number them densely.
    dense = np.searchsorted(ids, labels, "right")

    def region(number: int, box: tuple[slice, slice]) -> Source:
        inside = dense[box] == number + 1
        if canvas.mask is not None:
            inside &= canvas.mask[box]
        return source(canvas.pixels[box], inside, name=f"region {ids[number]} of {canvas.name}")

    described = describe(starmap(region, enumerate(find_objects(dense))), **options)
    described.columns["depths"][:] = canvas.depth
    return ids, described
