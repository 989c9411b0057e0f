"""What users are told of the near copies among their images."""

from typing import NamedTuple

import numpy as np

from .._utils.types import Codes


class NearCopies(NamedTuple):
    """What a search for near copies found, for users to see."""

    images: int = 0  # that have a near copy
    split_classes: tuple[int, ...] = ()  # whose copies were not held out together


def summarise_copies(codes: Codes, groups: Codes) -> NearCopies:
    """Count the copies, and list the classes that are one group but for an image at most.

    Such a class is one specimen. Holding that out together would leave nothing to learn it from.
    """
    sizes, largest = np.bincount(groups)[groups], np.zeros(codes.max() + 1, np.intp)
    np.maximum.at(largest, codes, sizes)
    others = np.bincount(codes) - largest
    whole = (others == 0) & (largest > 1) | (others == 1) & (largest > 4)
    return NearCopies(int(np.sum(sizes > 1)), tuple(np.flatnonzero(whole).tolist()))
