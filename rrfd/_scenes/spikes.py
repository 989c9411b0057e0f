"""Finding the cells whose statistics a few extreme pixels have taken over."""

import numpy as np
from scipy.ndimage import grey_opening, maximum_filter

from .._core import kernels
from .._utils.types import Mask
from .cells import Outlines

_MIN_RATIO = 300  # of a spike's energy to its surroundings'; 17 times the contrast


def find_spikes(cells: Outlines) -> Mask:
    """The cells that hold a point or an edge of far more contrast than any texture beside it."""
    # Coarser levels would smear a point over many cells. An opening keeps what is three cells wide.
    energy = cells.intensity_variances() + cells.sums[..., 0] / np.maximum(cells.pixels, 1)
    return np.asarray(energy > _MIN_RATIO * grey_opening(energy, 3, mode="constant"))


def around(spikes: Mask, cell: int, at_least: int = 0) -> Mask:
    """The cells of this side that the filters reach from a spike, or that are this near to one."""
    reach = max(-(-kernels.HALO // cell), at_least)
    return np.asarray(maximum_filter(spikes, 2 * reach + 1)) if spikes.any() else spikes
