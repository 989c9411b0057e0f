"""Distances between descriptors, by their Radon keys."""

from typing import Any

import numpy as np

from .._core import kernels
from .._io.channels import common_channels
from .._io.sources import source
from .._radon.divergence import Divergence, Terms
from .._utils.checks import check_choice
from .._utils.limits import check_result_size
from .._utils.threads import run_all, spans
from .._utils.types import Floats
from .describing import describe
from .descriptors import Descriptors
from .recipes import Recipe


def pairwise_distances(
    d: Descriptors,
    e: Descriptors | None = None,
    illumination: str = "gain",
    n_jobs: int | None = None,
) -> Floats:
    """Compute the distance from each of ``d``'s images to each of ``e``'s.

    The distance [1]_ is the Jeffrey divergence between two images' Gaussians, summed over the
    Radon keys. For one key, with l values and δ = μ₁ − μ₂::

        J = (δᵀ (Σ₁⁻¹ + Σ₂⁻¹) δ + tr(Σ₁ Σ₂⁻¹) + tr(Σ₂ Σ₁⁻¹)) / 2 − l

    The sum is taken at the change of illumination that makes it least. It is symmetric, but it
    breaks the triangle inequality.

    Parameters
    ----------
    d : Descriptors
        The images of the rows.
    e : Descriptors, optional
        The images of the columns. Without it, the distances are those among ``d``: exactly
        symmetric, with a zero diagonal.
    illumination : {"gain", "affine", "none", "paper"}, default "gain"
        What is ignored: a factor, a factor and an offset, nothing, or the paper's printed model.
    n_jobs : int, optional
        Threads to use; all cores by default.

    Returns
    -------
    ndarray of shape (len(d), len(e))
        The distances, as float64.

    References
    ----------
    .. [1] G. Liu, Z. Lin and Y. Yu, "Radon Representation-Based Feature Descriptor for Texture
       Classification", IEEE Transactions on Image Processing 18(5), 2009.

    Examples
    --------
    >>> image = np.random.default_rng(0).random((64, 64))
    >>> pairwise_distances(rrfd.describe([image, 5 * image])).round(4)
    array([[0., 0.],
           [0., 0.]])
    """
    others = d if e is None else e
    if not isinstance(d, Descriptors) or not isinstance(others, Descriptors):
        raise TypeError("pairwise_distances takes descriptors; call rrfd.describe(images) first.")
    d.settings.check_matches(others.settings, ignore=["local", "recipe"])
    check_result_size(
        8 * len(d) * len(others),
        f"A matrix of {len(d)} × {len(others)} distances",
        "compute it in slices, or use rrfd.distributed.pairwise_distances",
    )
    return distance_matrix(d, e, illumination, others._depth or d._depth, n_jobs)


def prepare_terms(
    divergence: Divergence, descriptors: Descriptors, depth: int, recipe: Recipe, n_jobs: int | None
) -> Terms:
    """The descriptors' terms, with files brought to the scale of ``depth`` bits."""
    terms = divergence.empty_terms(len(descriptors))

    def prepare(some: slice) -> None:
        columns = descriptors[some]._with_channels(divergence.channels).columns
        gains = recipe.depth_gains(columns["depths"], depth)
        divergence.prepare(terms.take(some), columns["gaussians"], columns["counts"], gains)

    run_all(prepare, spans(len(descriptors), max(1, divergence.block // 32)), n_jobs)
    return terms


def distance_matrix(
    d: Descriptors, e: Descriptors | None, illumination: str, depth: int, n_jobs: int | None
) -> Floats:
    """Work through both sides in blocks, so that only two blocks are prepared at a time."""
    others = d if e is None else e
    channels = common_channels([part.channels for part in (d, others) if len(part)] or [1])
    divergence = Divergence(channels, d.settings.keys, illumination)
    out, recipe = np.empty((len(d), len(others))), others.settings.recipe
    for rows in spans(len(d), divergence.block):
        x = prepare_terms(divergence, d[rows], depth, recipe, n_jobs)
        for columns in spans(len(others), divergence.block):
            if others is d and columns == rows:
                divergence.fill(out[rows, rows], x, None, n_jobs)
            elif others is d and columns.start < rows.start:
                out[rows, columns] = out[columns, rows].T
            else:
                y = prepare_terms(divergence, others[columns], depth, recipe, n_jobs)
                divergence.fill(out[rows, columns], x, y, n_jobs)
                del y  # before the next block is allocated
        del x
    return out


def distance(image_a: Any, image_b: Any, illumination: str = "gain", **options: Any) -> float:
    """Compute the distance between two images, as :func:`pairwise_distances` defines it.

    Parameters
    ----------
    image_a, image_b : array, path or Pillow image
        They may differ in size.
    illumination : {"gain", "affine", "none", "paper"}, default "gain"
        What is ignored, as in :func:`pairwise_distances`.
    **options
        Passed to :func:`describe`. ``masks`` is a pair, with one mask or None for each image.

    Returns
    -------
    float
        Zero for two copies of one image.

    Examples
    --------
    >>> image = np.random.default_rng(0).random((64, 64))
    >>> distance(image, np.rot90(image)) < 1e-3
    True
    """
    check_choice("illumination", illumination, kernels.ILLUMINATIONS)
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
