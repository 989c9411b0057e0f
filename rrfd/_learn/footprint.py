"""How much a classifier's training images show, which a map's windows should match."""

from typing import NamedTuple

import numpy as np

from .._features.descriptors import Descriptors
from .._utils.limits import MIN_SIDE

_LARGEST_WINDOW = 64


class Footprint(NamedTuple):
    """The training images' usual side, and whether they were cut out of their surroundings.

    The filters see nothing beyond the edge of a cut-out, unlike that of a window in its scene.
    """

    side: int = 512  # files of 0.1.0 do not say, and are taken to be of large images
    cut_out: bool = False

    @property
    def window(self) -> int:
        """The default side of a map's windows."""
        return min(self.side, _LARGEST_WINDOW)


def footprint_of(described: Descriptors) -> Footprint:
    """The square with the median image's count of inside pixels, at the working scale."""
    side = np.median(described._pixels()) ** 0.5
    separate = described._sketches().any(axis=1).mean() > 0.5  # a scene's windows have no sketch
    return Footprint(max(round(float(side)), MIN_SIDE), bool(separate))
