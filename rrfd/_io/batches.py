"""Handing pictures to the kernels."""

import numpy as np

from .._core import kernels
from .._utils.errors import ImageError
from .._utils.limits import MAX_MAGNITUDE, MIN_MAGNITUDE
from .sources import Picture


def make_batch(pictures: list[Picture], centred: bool = True) -> "kernels.Batch":
    """Hand pictures of one shape to the kernels, once their values are known to be usable."""
    batch = kernels.Batch([p.pixels for p in pictures], [p.mask for p in pictures], centred)
    for picture, peak in zip(pictures, batch.peaks(), strict=True):
        if peak == np.inf:
            raise ImageError(
                f"{picture.name} holds NaN or infinity; fill those pixels, or leave them out "
                "with a mask, numpy.ma.masked_invalid or nodata."
            )
        if peak and not MIN_MAGNITUDE <= peak <= MAX_MAGNITUDE:
            raise ImageError(
                f"{picture.name} has values of size {peak:.3g}, outside the limits of "
                f"{MIN_MAGNITUDE:g} to {MAX_MAGNITUDE:g}; rescale it, or mask a fill value."
            )
    return batch
