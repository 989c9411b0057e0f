"""What single cells say of their texture, by linear discriminants fitted to the cells around."""

import numpy as np

from .._utils.threads import even_spans, run_all
from .._utils.types import Floats, Mask
from .filters import Planes
from .patches import Patches

_MAX_LOG_ODDS = 12.0  # the most log odds that one cell can give against a texture
_RIDGE = 0.01
_TASK_PATCHES = 128


def cell_evidence(
    values: Floats, seeds: Planes, allowed: Mask, patches: Patches, n_jobs: int | None
) -> Planes:
    """Each cell's log odds for each class against its best, by its patch's discriminant.

    ``values`` is the cells' means: (patches, cells, values). The discriminant is fitted to the
    cells of the nine patches around, which ``seeds`` weights for each class.
    """
    candidates, weights = patches.split(allowed), patches.split(seeds)
    rivalry = candidates.any(axis=2).sum(axis=1) > 1
    contested, needed = np.flatnonzero(rivalry), np.flatnonzero(patches.pool(rivalry))
    # Each patch's moments have a row for each value, then for each class, which ends with its size.
    size = values.shape[2]
    moments = np.zeros((patches.count, size + len(seeds), size + 1))
    evidence = np.where(candidates, 0, np.float32(-_MAX_LOG_ODDS))

    def measure(some: slice) -> None:
        own, shares = values[needed[some]], weights[needed[some]].astype(np.float64)
        weighted = own * shares.sum(axis=1)[..., None]
        moments[needed[some], :size, :size] = weighted.swapaxes(1, 2) @ own
        moments[needed[some], size:, :size] = shares @ own
        moments[needed[some], size:, size] = shares.sum(axis=2)

    def judge(some: slice) -> None:
        own = contested[some]
        products, classes = np.split(patches.pool_at(moments, own), [size], axis=1)
        sums, sizes = np.split(classes, [size], axis=2)
        scores = _scores(values[own], products[..., :size], sums, sizes)
        scores[~candidates[own] | (sizes == 0)] = -1e300
        evidence[own] = np.maximum(scores - scores.max(axis=1, keepdims=True), -_MAX_LOG_ODDS)

    run_all(measure, even_spans(len(needed), _TASK_PATCHES), n_jobs)
    run_all(judge, even_spans(len(contested), _TASK_PATCHES), n_jobs)
    return patches.join(evidence)


def _scores(values: Floats, products: Floats, sums: Floats, sizes: Floats) -> Floats:
    """(patches, classes, cells), from all the cells' products, and each class's sums and size."""
    total = np.maximum(sizes.sum(axis=1, keepdims=True), 1e-30)
    means, middle = sums / np.maximum(sizes, 1e-30), sums.sum(axis=1, keepdims=True) / total
    squares = products.diagonal(axis1=1, axis2=2)[:, None] / total
    # The last terms stand for rounding, and for a value that is zero throughout.
    variances = np.maximum(squares - middle**2, 0) + 1e-11 * squares + 1e-200
    scatter = products - sums.swapaxes(1, 2) @ means
    unit = variances**-0.5
    scatter *= unit / total
    scatter *= unit.swapaxes(1, 2)
    scatter += _RIDGE * np.eye(values.shape[2])
    means = (means - middle) * unit
    directions = np.linalg.solve(scatter, means.swapaxes(1, 2)).swapaxes(1, 2)
    scores = directions * unit @ (values - middle).swapaxes(1, 2)
    return np.asarray(scores - np.sum(means * directions, axis=2, keepdims=True) / 2)
