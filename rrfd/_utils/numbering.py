"""Numbering names."""

from collections.abc import Iterable

import numpy as np

from .types import Codes


def by_appearance(names: Iterable[str]) -> Codes:
    """A number for each, from 0 in the order in which they first appear."""
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.intp)
