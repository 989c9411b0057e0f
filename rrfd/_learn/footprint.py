"""How much a classifier's training images show, which a map's windows should match."""

from typing import NamedTuple

import numpy as np

from .._core import kernels
from .._features.descriptors import Descriptors
from .._utils.limits import MIN_SIDE

LARGEST_WINDOW = 64
_MOSTLY_RIM = 48  # in a square under this side, what the filters see past the edge matters


class Footprint(NamedTuple):
    """The default side of a map's windows, and whether the training images were small cut-outs.

    The filters see nothing beyond the edge of a cut-out, unlike that of a window in its scene.
    """

    window: int = LARGEST_WINDOW
    cut_out: bool = False

    def cuts_out(self, window: int) -> bool:
        """Whether windows of this side must be cut out too, to be like the training images."""
        return self.cut_out and window < _MOSTLY_RIM


def footprint_of(described: Descriptors) -> Footprint:
    """The square with the median image's count of inside pixels, at the working scale."""
    side = np.median(described.columns["local"][:, kernels.DIRECTIONS]) ** 0.5
    window = int(np.clip(np.rint(side), MIN_SIDE, LARGEST_WINDOW))
    separate = described._sketches().any(axis=1).mean() > 0.5  # a scene's windows have no sketch
    return Footprint(window, bool(separate) and window < _MOSTLY_RIM)
