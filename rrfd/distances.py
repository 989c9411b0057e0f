"""The Jeffrey distance between images' Radon keys, under a model of the illumination."""

from typing import Any, NamedTuple

import numpy as np

from ._core import kernels
from .blas import single_threaded_blas
from .describing import describe
from .descriptors import Descriptors, common_channels, depth_gains
from .images import source
from .limits import check_result_size
from .projection import Floats
from .settings import check_choice
from .threads import run_all, spans

ILLUMINATIONS = ("none", "gain", "affine", "paper")  # in the order of _core/gaussians.pxi

_BLOCK_BYTES = 160 << 20  # of prepared terms, for each of the two sides
_TILE = 336


class Terms(NamedTuple):
    """Regularised and inverted keys, as ``_core/gaussians.pxi`` lays them out."""

    values: Floats
    summaries: Floats

    def take(self, some: slice) -> "Terms":
        return Terms(self.values[some], self.summaries[some])


class Metric:
    """The distance between descriptors of one channel count and key count."""

    def __init__(self, channels: int, keys: int, illumination: str) -> None:
        check_choice("illumination", illumination, ILLUMINATIONS)
        self.channels = channels
        self.mode = ILLUMINATIONS.index(illumination)
        self.layout = kernels.term_layout(2 * channels, keys, self.mode)
        self.products = [("second", "precision"), ("mean", "pull")]
        if illumination == "affine":
            self.products.append(("lever", "mean"))
        self.block = max(8, _BLOCK_BYTES // (8 * self.layout["rows"] * self.layout["pitch"]))

    def prepare(self, descriptors: Descriptors, depth: int, n_jobs: int | None) -> Terms:
        """Files are brought to the scale of ``depth`` bits."""
        count, size = len(descriptors), 2 * self.channels
        shape = (count, self.layout["rows"], self.layout["pitch"])
        terms = Terms(np.empty(shape), np.empty((count, 5)))

        def work(some: slice) -> None:
            part = descriptors[some].with_channels(self.channels)
            gaussians = np.require(part.columns["gaussians"], requirements=["C", "A"])
            counts = np.require(part.counts, requirements=["C", "A"])
            kernels.prepare(gaussians, counts, size, self.mode, *terms.take(some))
            terms.summaries[some, 0] *= depth_gains(part.columns["depths"], depth)

        run_all(work, spans(count, max(1, self.block // 32)), n_jobs)
        return terms

    def fill(self, out: Floats, x: Terms, y: Terms | None, n_jobs: int | None) -> None:
        """Write the distances from x to y into ``out``; with no y, those among x."""
        others = x if y is None else y
        # A few queries take wide tiles, and so few tasks.
        width = _TILE * max(1, _TILE // (8 * max(1, len(out))))
        tiles = [
            (rows, columns)
            for rows in spans(len(x.values), _TILE)
            for columns in spans(len(others.values), _TILE if y is None else width)
            if y is not None or rows.start <= columns.start
        ]

        def work(tile: tuple[slice, slice]) -> None:
            rows, columns = tile
            diagonal = y is None and rows == columns
            distances = self._tile(x.take(rows), others.take(columns), diagonal)
            out[rows, columns] = distances + distances.T if diagonal else distances
            if y is None and not diagonal:
                out[columns, rows] = distances.T

        with single_threaded_blas():
            run_all(work, tiles, n_jobs)

    def _tile(self, x: Terms, y: Terms, diagonal: bool) -> Floats:
        products = np.empty((2 * len(self.products), len(x.values), len(y.values)))
        for i, (first, second) in enumerate(self.products):
            np.matmul(self._term(x, first), self._term(y, second).T, out=products[2 * i])
            if diagonal:
                products[2 * i + 1] = products[2 * i].T
            else:
                np.matmul(self._term(x, second), self._term(y, first).T, out=products[2 * i + 1])
        size, keys = self.layout["size"], self.layout["keys"]
        return kernels.solve(*x, *y, products, size, keys, self.mode, diagonal)

    def _term(self, terms: Terms, name: str) -> Floats:
        at, size = self.layout, self.layout["size"]
        rows = at["precision"] - at["second"] if name in ("second", "precision") else size
        return terms.values[:, at[name] : at[name] + rows].reshape(len(terms.values), -1)


def pairwise_distances(
    d: Descriptors,
    e: Descriptors | None = None,
    illumination: str = "gain",
    n_jobs: int | None = None,
) -> Floats:
    """Compute the distance from each of ``d``'s images to each of ``e``'s.

    The distance is the Jeffrey divergence summed over the Radon keys, at the change of
    illumination that makes it least. It is symmetric but breaks the triangle inequality.

    Parameters
    ----------
    d, e : Descriptors
        Without ``e``, the distances among ``d``: exactly symmetric, with a zero diagonal.
    illumination : {"gain", "affine", "none", "paper"}
        What is ignored: a factor, a factor and an offset, nothing, or the paper's printed model.
    n_jobs : int, optional
        Threads to use; all cores by default.

    Returns
    -------
    ndarray of shape (len(d), len(e)), float64

    Examples
    --------
    >>> image = np.random.default_rng(0).random((64, 64))
    >>> pairwise_distances(describe([image, 5 * image])).round(4)
    array([[0., 0.],
           [0., 0.]])
    """
    others = d if e is None else e
    if not isinstance(d, Descriptors) or not isinstance(others, Descriptors):
        raise TypeError("pairwise_distances takes descriptors; call rrfd.describe(images) first.")
    d.settings.check_matches(others.settings, ignore=["local"])
    check_result_size(
        8 * len(d) * len(others),
        f"A matrix of {len(d)} × {len(others)} distances",
        "compute it in slices, or use rrfd.distributed.pairwise_distances",
    )
    return distance_matrix(d, e, illumination, others.depth or d.depth, n_jobs)


def distance_matrix(
    d: Descriptors, e: Descriptors | None, illumination: str, depth: int, n_jobs: int | None
) -> Floats:
    """Work through both sides in blocks, so that only two blocks are prepared at a time."""
    others = d if e is None else e
    channels = common_channels([part.channels for part in (d, others) if len(part)] or [1])
    metric = Metric(channels, d.settings.keys, illumination)
    out = np.empty((len(d), len(others)))
    for rows in spans(len(d), metric.block):
        x = metric.prepare(d[rows], depth, n_jobs)
        for columns in spans(len(others), metric.block):
            if others is d and columns == rows:
                metric.fill(out[rows, rows], x, None, n_jobs)
            elif others is d and columns.start < rows.start:
                out[rows, columns] = out[columns, rows].T
            else:
                y = metric.prepare(others[columns], depth, n_jobs)
                metric.fill(out[rows, columns], x, y, n_jobs)
                del y  # before the next block is allocated
        del x
    return out


def distance(image_a: Any, image_b: Any, illumination: str = "gain", **options: Any) -> float:
    """Compute the distance between two images; see :func:`pairwise_distances`.

    ``options`` go to :func:`describe`.
    """
    check_choice("illumination", illumination, ILLUMINATIONS)
    nodata = options.pop("nodata", None)
    masks = options.pop("masks", (None, None))
    both = describe(
        [
            source(image_a, masks[0], nodata, "image_a"),
            source(image_b, masks[1], nodata, "image_b"),
        ],
        **options,
    )
    return float(pairwise_distances(both, illumination=illumination, n_jobs=1)[0, 1])
