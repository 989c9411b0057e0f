"""Bringing images of different channel counts and bit depths to a common one."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from .._utils.errors import ImageError
from .._utils.types import Floats

DEPTHS = (0, *range(8, 17))  # of files, in bits; 0 stands for values with no known white


class ChannelError(ImageError):
    """Images whose channel counts do not mix."""


class SameChannels:
    """Checks each image of one call against the first, on any thread, and names both."""

    def __init__(self) -> None:
        self._names: dict[int, str] = {}

    def check(self, channels: int, name: str) -> None:
        self._names.setdefault(channels, name)
        first, first_name = next(iter(self._names.copy().items()))
        try:
            common_channels([first, channels])
        except ChannelError as error:
            raise ImageError(f"{first_name} and {name} differ. {error}") from None


def common_channels(counts: Iterable[int]) -> int:
    """The channel count in which images of these counts can be compared."""
    distinct = sorted(set(counts))
    for pair in pairwise(distinct):
        if pair != (1, 3):
            raise ChannelError(
                f"Images with {pair[0]} and with {pair[1]} channels cannot be compared; only grey "
                "and RGB mix. Give all images the same channels."
            )
    return distinct[-1]


def usual_depth(depths: Any, weights: Any = None) -> int:
    """The commonest bit depth among files, or 0 if all the images are arrays.

    Other files are brought to its scale, as that is the likeliest to be the scale of any arrays.
    """
    votes = np.bincount(np.asarray(depths, np.intp), weights, minlength=1)
    votes[0] = 0
    return int(votes.argmax())


def depth_gains(depths: Any, target: int) -> Floats:
    """The factors that make each file's white equal to white at ``target`` bits."""
    depths = np.asarray(depths, np.float64)
    return np.where(depths * target > 0, (2**target - 1) / np.maximum(2**depths - 1, 1), 1)
