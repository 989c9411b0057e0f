"""Moving a map's boundaries from where windows put them to where the textures change.

A window that straddles a boundary is unlike any training image. But the regions' interiors show
what each texture looks like at this very place, so a discriminant fitted to them can judge single
cells. Its noisy verdicts are smoothed by a Potts model, solved by mean-field iteration. The regions
that result are purer than the windows were, so they are classified again.

Only the windows' labels are used, since their confidence means little on a boundary. Every step
looks a bounded distance, so a tile with a wide enough halo gives what the whole image would.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .._utils.threads import even_spans, run_all
from .._utils.types import Codes, Floats, Mask
from .cells import BlockSums, Outlines
from .evidence import cell_evidence
from .filters import Planes, blurred, largest_within, likeliest, smoothed
from .grids import strips
from .patches import PATCH, Patches
from .spikes import around, find_spikes

# For each round, the weight of a cell's own log odds, and how much a cell beside another class
# teaches. At first the regions are impure, so the evidence is faint, and small ones must grow. The
# last round smooths, and drops what is all rim, such as a sliver along a boundary.
_ROUNDS = ((1.0, 0.05), (1.0, 0.05), (0.5, 0.0))
_ITERATIONS = 8
_NEIGHBOURS = 6.0  # the weight of the neighbours' beliefs
_SMOOTHING = np.array([1, 6, 15, 20, 15, 6, 1], np.float32) * np.float32(1 / 64)  # 1.2 cells wide
_BARRED = np.float32(-30)  # the log odds of a class that may not spread to a cell
_MIN_AREA = 1 / 8  # of a window, for a region to be classified again
_TASK_REGIONS = 256


class Judge(NamedTuple):
    """What classifies regions again: the keys of a tile's blocks, and what labels such keys."""

    blocks: BlockSums
    classify: Callable[[Floats], Codes]


def refine(
    labels: Codes,
    cells: Outlines,
    patches: Patches,
    judge: Judge | None,
    cell: int,
    window: int,
    n_jobs: int | None,
) -> tuple[Codes, Planes]:
    """From the label that windows gave each cell, to some classes and each cell's belief in them.

    Without a ``judge``, no region is classified again. A cell is ``cell`` pixels wide, and a window
    ``window`` cells.
    """
    if labels.min() == labels.max():
        return _members(labels)
    kept = _unfit_cells(cells, cell, window)
    weights = (cells.pixels / cell**2 * ~kept).astype(np.float32)
    values = patches.means(cells, n_jobs)
    for done, (evidence_weight, rim_weight) in enumerate(_ROUNDS):
        if done and judge:
            labels = _classify_regions(labels, weights, patches, judge, window, n_jobs)
        present, start = _members(labels)
        if len(present) == 1:
            return present, start
        interior = np.add(*largest_within(np.array([labels, -labels]), 1)) == 0
        seeds = start * (weights * np.where(interior, 1, np.float32(rim_weight)))
        # Blurring lets a class that few windows saw learn from all that those windows cover.
        nearby = blurred(seeds, window / 4, (window + 1) // 2)
        # A class may only spread as far as a window that saw it reaches.
        allowed = nearby > 0
        evidence = cell_evidence(values, nearby * weights, allowed, patches, n_jobs)
        unary = blurred(evidence * (evidence_weight * weights), 0.5, 1)
        unary += _BARRED * ~allowed
        belief = _mean_field(start, unary, weights, n_jobs)
        np.copyto(belief, start, where=kept | ~allowed.any(axis=0))
        labels = present[likeliest(belief)]
    return present, belief


def _unfit_cells(cells: Outlines, cell: int, window: int) -> Mask:
    """The cells that keep their windows' labels and teach nothing, as a spike rules them."""
    spikes = find_spikes(cells)
    # The inside of a wide fill is flat, and as wild as its edge.
    fill = cells.flat & around(spikes, cell, 3 * PATCH)
    return around(spikes, cell, window // 2 + 1) | fill


def _members(labels: Codes) -> tuple[Codes, Planes]:
    """The classes that occur, and a plane for each that is one on its cells."""
    present = np.flatnonzero(np.bincount(labels.ravel()))
    return present, (labels == present[:, None, None]).astype(np.float32)


def _mean_field(start: Planes, unary: Planes, weights: Planes, n_jobs: int | None) -> Planes:
    """Let each cell's belief follow its own log odds and its neighbours' beliefs."""
    reach, height = _ITERATIONS * (len(_SMOOTHING) // 2), len(weights)

    def settle(rows: slice) -> Planes:
        held = slice(max(rows.start - reach, 0), rows.stop + reach)
        belief, odds = start[:, held], np.exp(unary[:, held])
        pull = np.float32(_NEIGHBOURS) * weights[held]
        for _ in range(_ITERATIONS):
            belief = smoothed(belief * pull, _SMOOTHING)
            np.exp(belief, out=belief)
            belief *= odds
            belief *= 1 / belief.sum(axis=0)
        return belief[:, rows.start - held.start : rows.stop - held.start]

    return np.hstack(run_all(settle, strips(height, start.size // height, n_jobs), n_jobs))


def _classify_regions(
    labels: Codes, weights: Planes, patches: Patches, judge: Judge, window: int, n_jobs: int | None
) -> Codes:
    """Near boundaries, label each part of a patch anew, with the like-labelled cells around it."""
    present, members = _members(labels)
    codes, count = np.searchsorted(present, labels), len(present)
    part_of = patches.of_cell * count + codes

    def totals(amounts: Planes) -> Floats:
        flat = np.bincount(part_of.ravel(), amounts.ravel(), patches.count * count)
        return np.asarray(flat, np.float64).reshape(-1, count)

    # The filters carry a little of each texture across its boundary, so deep cells count most.
    depth = np.take_along_axis(smoothed(members, _SMOOTHING), codes[None], 0)[0] ** 5
    blocks = judge.blocks
    depth = blocks.least(depth * (weights > 0))
    own, deep = totals(weights), patches.pool(totals(depth * weights))
    areas = patches.pool(own)
    mixed = np.count_nonzero(areas, axis=1, keepdims=True) > 1
    patch, code = np.nonzero(mixed & (own * deep > 0) & (areas >= _MIN_AREA * window**2))
    if not len(patch):
        return labels
    block_of, keys = blocks.of_cells().ravel(), blocks.sums.reshape(-1, blocks.sums.shape[2])
    shares = depth.ravel() / np.bincount(block_of)[block_of]
    from_blocks = csr_array((shares, (part_of.ravel(), block_of)), (own.size, len(keys)))
    scales = window**2 / deep[patch, code]
    neighbours = patches.neighbours(patch)

    def classify(some: slice) -> Codes:
        region, place = np.nonzero(neighbours[some] >= 0)
        each = neighbours[some][region, place] * count + code[some][region]
        parts, which = np.unique(each, return_inverse=True)
        from_parts = csr_array((scales[some][region], (region, which)))
        return judge.classify(from_parts @ (from_blocks[parts] @ keys))

    verdicts = np.tile(present, (patches.count, 1))
    found = run_all(classify, even_spans(len(patch), _TASK_REGIONS), n_jobs)
    verdicts[patch, code] = np.concatenate(found)
    return np.where(weights > 0, verdicts.ravel()[part_of], labels)
