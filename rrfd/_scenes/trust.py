"""How far a map follows the moved boundaries, and how sure it is.

The boundary step assumes broad regions of one texture each. Where a scene is a fine mixture, or the
windows are in doubt, it would let one class swallow the others. So its regions count only as far as
the windows around bear them out. Elsewhere the windows' own probabilities stand.
"""

import numpy as np

from .filters import Planes, blurred, smoothed
from .patches import PATCH

# The windows' mean probability for the regions that they lie in, at which trust starts and is full.
_AGREEMENTS = (0.7, 0.86)
_TRUSTS = (0.05, 1.0)  # the least only settles what the windows leave open
# Windows far narrower than the model's own are noisy even in broad regions, so less is asked.
_SHORTFALLS, _ALLOWANCES = (2, 4), (0, 0.35)
_SMOOTHING = 0.4  # of the windows' probabilities, in steps between windows
_SURE_ENOUGH = 0.5  # the windows' mean lead over even odds, below which trust fades
_DOUBT = 1.5  # times the squared disagreement, the share of the probability that is spread evenly
_MOST_DOUBT = 0.9


def blend(
    windows: Planes, regions: Planes, inside: Planes, window: int, step: int, shortfall: float
) -> Planes:
    """Each cell's probabilities, from those that the windows and the boundary step give it.

    ``inside`` weighs each cell by its pixels inside the mask. A window is ``window`` cells wide,
    ``step`` cells from the next, and ``shortfall`` times narrower than the model's own.
    """
    even, side = 1 / len(windows), 2 * (window // 2 + PATCH) + 1
    # A window across a boundary is unfamiliar and so unsure, and has little say.
    lead = np.maximum(windows.max(axis=0) - even, 0) / (1 - even + 1e-6)
    say = (lead + 1e-4) * (inside + 1e-6)
    agreed = np.sum(regions * windows, axis=0)
    agreement = np.divide(*smoothed(np.array([say * agreed, say]), np.ones(side, np.float32)))
    sureness = np.divide(*blurred(np.array([say, inside + 1e-6]), window / 2, window))
    allowance = np.interp(shortfall, _SHORTFALLS, _ALLOWANCES)
    trust = np.interp(agreement + allowance, _AGREEMENTS, _TRUSTS)
    trust *= np.minimum(sureness / _SURE_ENOUGH, 1)
    plain = blurred(windows, _SMOOTHING * step)
    blended = plain + trust.astype(np.float32) * (regions - plain)
    # Where the two disagree, a window holds several classes, and says less about any one pixel.
    doubt = np.minimum(_DOUBT * (1 - agreement) ** 2, _MOST_DOUBT)
    return np.asarray(blended + doubt * (even - blended), np.float32)
