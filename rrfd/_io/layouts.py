"""What an array's axes mean, where only a training set or a fitted model can tell."""

from collections.abc import Iterable
from itertools import chain, islice
from typing import Any

import numpy as np

from .._utils.errors import ImageError
from .decoded import is_on_or_off
from .scenes import Scene
from .sources import Source, sources


def find_alpha(images: Any) -> tuple[Any, bool]:
    """The images, which can still be read, and whether a fourth of four channels is alpha.

    It is if, in every image that has one, it is 8- or 16-bit, only on or off, and somewhere on. An
    empty fluorescence channel is never on, and a saturated tile is not every image.
    """
    stream = sources(images)
    head = list(islice(stream, 1))
    four_first = bool(head) and (head[0].channels_hint or head[0].scene().shape[2]) == 4
    every: Iterable[Source] = chain(head, stream)
    if not (isinstance(images, list | tuple) or hasattr(images, "__array__")):  # read only once
        if not four_first:
            return every, False
        images = every = list(every)
    found = False
    for image in every:
        # Files are decoded for this only if the first image has four channels.
        if image.channels_hint == 4 or (four_first and not image.channels_hint):
            scene = image.scene()
            if scene.shape[2] == 4:
                if not _could_be_alpha(scene):
                    return images, False
                found = True
    return images, found


def _could_be_alpha(scene: Scene) -> bool:
    somewhere_on = False
    for box in scene.boxes():
        band = scene.read(box)[0][..., 3]
        if band.dtype.kind != "u" or band.itemsize > 2:
            return False
        if not is_on_or_off(band, np.iinfo(band.dtype).max):
            return False
        somewhere_on |= bool(band.any())
    return somewhere_on


def refuse_one_image(images: Any, channels: int, alpha: bool = False) -> None:
    """Refuse a 3-D array that could be one image of a model's channels, not a stack of grey."""
    shape = tuple(getattr(images, "shape", ()))
    counts = {channels, 4} if alpha else {channels}
    if len(shape) == 3 and channels > 1 and counts & {shape[0], shape[2]}:
        raise ImageError(
            f"images has shape {shape}, which could be one image of {channels} channels. To pass "
            "one image, put it in a list with its channels last: [image], or "
            "[np.moveaxis(image, 0, -1)]. To pass grey images, use list(images)."
        )
