"""The keys of windows that are each described alone, as a separate image is."""

from .._core import kernels
from .._features.local import local_key, plane_centres
from .._io.sources import Picture
from .._utils.types import Box, Floats


def cut_out_keys(picture: Picture, boxes: list[Box], pooled: bool) -> tuple[Floats, Floats]:
    """The local keys and the centres of these boxes, which have one shape."""
    pixels, mask = picture.pixels, picture.mask
    masks = [None if mask is None or mask[box].all() else mask[box] for box in boxes]
    batch = kernels.Batch([pixels[box] for box in boxes], masks)
    return local_key(batch, pooled, 1), plane_centres(batch)
