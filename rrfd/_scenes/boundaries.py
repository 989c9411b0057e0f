"""Moving a map's boundaries from where windows put them to where the textures change.

A window that straddles a boundary is unlike any training image. But the regions' interiors show
what each texture looks like at this very place, so a discriminant fitted to them can judge single
cells. Its noisy verdicts are smoothed by a Potts model, solved by mean-field iteration. The regions
that result are purer than the windows were, so they are classified again.

Only the windows' labels are used, since their confidence means little on a boundary. Every step
looks a bounded distance, so a tile with a wide enough halo gives what the whole image would.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter, maximum_filter, minimum_filter
from scipy.sparse import csr_array

from .._utils.types import Codes, Floats, Mask
from .patches import PATCH, Patches
from .spikes import around, find_spikes
from .walk import CellSums

Planes = NDArray[np.float32]  # (classes, rows, columns)

# For each round, the weight of a cell's own log odds, and how much a cell beside another class
# teaches. At first the regions are impure, so the evidence is faint, and small ones must grow. The
# last round smooths, and drops what is all rim, such as a sliver along a boundary.
_ROUNDS = ((1.0, 0.05), (1.0, 0.05), (0.5, 0.0))
_ITERATIONS = 8
_NEIGHBOURS = 6.0  # the weight of the neighbours' beliefs
_MAX_LOG_ODDS = 12.0  # the most log odds that one cell can give against a texture
_BARRED = np.float32(-30)  # the log odds of a class that may not spread to a cell
_RIDGE = 0.01
_MIN_AREA = 1 / 8  # of a window, for a region to be classified again


def refine(
    labels: Codes,
    cells: CellSums,
    patches: Patches,
    classify: Callable[[Floats], Codes] | None,
    cell: int,
    window: int,
) -> tuple[Codes, Planes]:
    """From the label that windows gave each cell, to some classes and each cell's belief in them.

    ``classify`` labels local keys; without it, no region is classified again. A cell is ``cell``
    pixels wide, and a window ``window`` cells.
    """
    kept = _unfit_cells(cells, cell, window)
    weights = (cells.pixels / cell**2 * ~kept).astype(np.float32)
    values = patches.split(cells.means().transpose(2, 0, 1))
    for done, (evidence_weight, rim_weight) in enumerate(_ROUNDS):
        if done and classify:
            labels = _classify_regions(labels, weights, cells, patches, classify, window)
        present, start = _members(labels)
        if len(present) == 1:
            return present, start
        interior = minimum_filter(labels, 3) == maximum_filter(labels, 3)
        seeds = start * (weights * np.where(interior, 1, np.float32(rim_weight)))
        # Blurring lets a class that few windows saw learn from all that those windows cover.
        nearby = gaussian_filter(seeds, window / 4, radius=(window + 1) // 2, axes=(1, 2))
        # A class may only spread as far as a window that saw it reaches.
        allowed = nearby > 0
        evidence = _evidence(values, nearby * weights, allowed, patches)
        unary = evidence_weight * gaussian_filter(evidence * weights, 0.5, radius=1, axes=(1, 2))
        unary += _BARRED * ~allowed
        belief = np.where(kept | ~allowed.any(axis=0), start, _mean_field(start, unary, weights))
        labels = present[belief.argmax(axis=0)]
    return present, belief


def _unfit_cells(cells: CellSums, cell: int, window: int) -> Mask:
    """The cells that keep their windows' labels and teach nothing, as a spike rules them."""
    spikes = find_spikes(cells)
    # The inside of a wide fill is flat, and as wild as its edge.
    fill = cells.flat & around(spikes, cell, 3 * PATCH)
    return around(spikes, cell, window // 2 + 1) | fill


def _members(labels: Codes) -> tuple[Codes, Planes]:
    """The classes that occur, and a plane for each that is one on its cells."""
    present = np.flatnonzero(np.bincount(labels.ravel()))
    return present, (labels == present[:, None, None]).astype(np.float32)


def _smooth(planes: Planes) -> Planes:
    """A binomial filter about 1.2 cells wide; several times faster than SciPy's Gaussian."""
    planes = np.pad(planes, ((0, 0), (3, 3), (3, 3)), "edge")
    for _ in range(6):
        planes = planes[:, 1:] + planes[:, :-1]
    for _ in range(6):
        planes = planes[..., 1:] + planes[..., :-1]
    return planes / np.float32(4**6)


def _mean_field(belief: Planes, unary: Planes, weights: Planes) -> Planes:
    """Let each cell's belief follow its own log odds and its neighbours' beliefs."""
    odds, pull = np.exp(unary), np.float32(_NEIGHBOURS) * weights
    for _ in range(_ITERATIONS):
        belief = odds * np.exp(_smooth(belief * pull))
        belief /= belief.sum(axis=0)
    return belief


def _evidence(values: Floats, seeds: Planes, allowed: Mask, patches: Patches) -> Planes:
    """Each cell's log odds for each class against its best, by its patch's linear discriminant.

    ``values`` is the cells' means, split into patches. The discriminant is fitted to the cells of
    the nine patches around, which ``seeds`` weights for each class.
    """
    candidates, shares = patches.split(allowed), patches.split(seeds).astype(np.float64)
    contested = np.flatnonzero(candidates.any(axis=2).sum(axis=1) > 1)
    by_cell = values.swapaxes(1, 2)
    sizes = patches.pool(shares.sum(axis=2, keepdims=True))[contested]
    sums = patches.pool(shares @ by_cell)[contested]
    products = patches.pool(values * shares.sum(axis=1, keepdims=True) @ by_cell)[contested]

    total = np.maximum(sizes.sum(axis=1, keepdims=True), 1e-30)
    means, middle = sums / np.maximum(sizes, 1e-30), sums.sum(axis=1, keepdims=True) / total
    squares = products.diagonal(axis1=1, axis2=2)[:, None] / total
    # The last terms stand for rounding, and for a value that is zero throughout.
    unit = np.sqrt(np.maximum(squares - middle**2, 0) + 1e-11 * squares + 1e-200)
    scatter = (products - sums.swapaxes(1, 2) @ means) / total / unit / unit.swapaxes(1, 2)
    means = (means - middle) / unit
    ridge = _RIDGE * np.eye(values.shape[1])
    directions = np.linalg.solve(scatter + ridge, means.swapaxes(1, 2)).swapaxes(1, 2)
    scores = directions / unit @ (values[contested] - middle.swapaxes(1, 2))
    scores -= np.sum(means * directions, axis=2, keepdims=True) / 2
    scores[~candidates[contested] | (sizes == 0)] = -1e300

    evidence = np.where(candidates, 0, np.float32(-_MAX_LOG_ODDS))
    evidence[contested] = np.maximum(scores - scores.max(axis=1, keepdims=True), -_MAX_LOG_ODDS)
    return patches.join(evidence)


def _classify_regions(
    labels: Codes,
    weights: Planes,
    cells: CellSums,
    patches: Patches,
    classify: Callable[[Floats], Codes],
    window: int,
) -> Codes:
    """Near boundaries, label each part of a patch anew, with the like-labelled cells around it."""
    present, members = _members(labels)
    codes, count = np.searchsorted(present, labels), len(present)
    part_of = patches.of_cell * count + codes

    def totals(amounts: Planes) -> Floats:
        flat = np.bincount(part_of.ravel(), amounts.ravel(), patches.count * count)
        return np.asarray(flat, np.float64).reshape(-1, count)

    own = totals(weights)
    areas = patches.pool(own)
    mixed = np.count_nonzero(areas, axis=1, keepdims=True) > 1
    patch, code = np.nonzero(mixed & (own > 0) & (areas >= _MIN_AREA * window**2))
    if not len(patch):
        return labels
    # The filters carry a little of each texture across its boundary, so deep cells count most.
    depth = np.take_along_axis(_smooth(members), codes[None], 0)[0] ** 5 * (weights > 0)
    neighbours = patches.neighbours(patch)
    region, place = np.nonzero(neighbours >= 0)
    parts, which = np.unique(neighbours[region, place] * count + code[region], return_inverse=True)
    from_cells = csr_array(
        (depth.ravel(), (part_of.ravel(), np.arange(labels.size))), (own.size, labels.size)
    )
    scales = window**2 / patches.pool(totals(depth * weights))[patch, code]
    from_parts = csr_array((scales[region], (region, which)), (len(patch), len(parts)))
    sums = from_parts @ (from_cells[parts] @ cells.sums.reshape(labels.size, -1))

    verdicts = np.tile(present, (patches.count, 1))
    verdicts[patch, code] = classify(sums)
    return np.where(weights > 0, verdicts.ravel()[part_of], labels)
