"""Moving a map's boundaries from where windows put them to where the textures change.

A window that straddles a boundary is unlike any training image. But the regions' interiors show
what each texture looks like in this very picture, so a discriminant fitted to them can judge single
cells. Its noisy verdicts are smoothed by a Potts model, solved by mean-field iteration.
"""

import numpy as np
from scipy.ndimage import gaussian_filter, maximum_filter, minimum_filter
from scipy.special import softmax

from .._utils.types import Codes, Floats

_MAX_LOG_ODDS = 6.0  # the most log odds that one cell can give against a texture
_EVIDENCE, _NEIGHBOURS = 0.5, 6.0  # the weights of a cell's own log odds and of its neighbours
_EVIDENCE_BLUR, _NEIGHBOUR_BLUR = 0.7, 1.5  # the Gaussians' widths, in cells
_ITERATIONS = 8
_CONVERGED = 0.005  # stop after a round that changes less than this share of the cells


def refine(probabilities: Floats, cells: Floats, inside: Floats, window: int) -> Floats:
    """Sharpen windows' probabilities (classes, rows, columns).

    ``cells`` (rows, columns, values) holds each cell's mean values, ``inside`` its share of pixels
    inside the mask, and ``window`` is in cells.
    """
    labels, refined = probabilities.argmax(axis=0), probabilities
    for width in (window // 2 | 1, 3, 3):
        interior = (minimum_filter(labels, width) == maximum_filter(labels, width)) * inside
        present = np.flatnonzero(np.bincount(labels.ravel(), interior.ravel()))
        if not present.size:
            break
        belief = (labels == present[:, None, None]).astype(np.float64)
        seeds = (belief * interior).reshape(len(present), -1)
        seeds /= seeds.sum(axis=1, keepdims=True)
        if len(present) > 1:
            # A texture may only spread as far as a window that saw it reaches.
            seen = maximum_filter(_blur(probabilities[present], 1), window | 1, axes=(1, 2))
            evidence = _evidence(cells.reshape(labels.size, -1), labels.ravel(), present, seeds)
            unary = _EVIDENCE * _blur(evidence.reshape(belief.shape) * inside, _EVIDENCE_BLUR)
            unary += np.log(seen + 1e-4)
            for _ in range(_ITERATIONS):
                belief = softmax(
                    unary + _NEIGHBOURS * _blur(belief * inside, _NEIGHBOUR_BLUR), axis=0
                )
        else:
            belief[:] = 1
        # Each region takes the mean of the windows' probabilities over its interior.
        typical = seeds @ probabilities.reshape(len(probabilities), -1).T
        refined = np.tensordot(typical, belief, (0, 0))
        earlier, labels = labels, present[belief.argmax(axis=0)]
        if np.mean(labels != earlier) < _CONVERGED:
            break
    return refined


def _blur(planes: Floats, sigma: float) -> Floats:
    return np.asarray(gaussian_filter(planes, sigma, mode="nearest", truncate=3, axes=(1, 2)))


def _evidence(cells: Floats, labels: Codes, present: Codes, seeds: Floats) -> Floats:
    """Each cell's log odds for each present class against its best, by a linear discriminant.

    ``seeds`` (classes, cells) weights the interior cells that the discriminant is fitted to.
    """
    weights = seeds.mean(axis=0)
    cells = cells - weights @ cells
    spread = np.sqrt(weights @ cells**2)
    cells /= np.where(spread > 0, spread, np.inf)
    means = seeds @ cells
    residuals = cells - means[np.minimum(np.searchsorted(present, labels), len(present) - 1)]
    scatter = residuals.T @ (residuals * weights[:, None]) + 0.01 * np.eye(cells.shape[1])
    directions = np.linalg.solve(scatter, means.T).T
    scores = directions @ cells.T - np.sum(means * directions, axis=1)[:, None] / 2
    return np.asarray(np.maximum(scores - scores.max(axis=0), -_MAX_LOG_ODDS))
