"""A rectangle's symmetries, and the blocks of pairs that are left to visit once they are used."""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core import kernels


class Block(NamedTuple):
    """Pairs between the lines of two angles, all of one weight (``kernels.WHOLE`` counts once).

    Line ``first_start + i`` pairs with the lines from ``second_start + i * start_step`` up to
    ``second_stop + i * stop_step``.
    """

    first_angle: int
    first_start: int
    first_stop: int
    second_angle: int
    second_start: int
    start_step: int
    second_stop: int
    stop_step: int
    weight: int

    def rows(self, some: slice) -> "Block":
        """The part of the block that has these of its first lines."""
        return self._replace(
            first_start=self.first_start + some.start,
            first_stop=self.first_start + some.stop,
            second_start=self.second_start + some.start * self.start_step,
            second_stop=self.second_stop + some.start * self.stop_step,
        )


@cache
def angle_maps(angles: int, square: bool) -> list[list[int]]:
    """Where each symmetry sends each angle's normal, counting ``2 * angles`` steps to a turn."""
    turns = 4 if square and angles % 2 == 0 else 2
    return [
        [(sign * a + turn * 2 * angles // turns) % (2 * angles) for a in range(angles)]
        for turn in range(turns)
        for sign in (1, -1)
    ]


def line_maps(starts: list[int], maps: list[list[int]]) -> NDArray[np.int32]:
    """Where each symmetry sends each line: (symmetries, lines). The first is the identity."""
    lines = np.arange(starts[-1], dtype=np.int32)
    forwards = [lines[start:stop] for start, stop in pairwise(starts)]
    # A normal past half a turn names the same lines, in the opposite order.
    by_normal = forwards + [some[::-1] for some in forwards]
    return np.concatenate([by_normal[a] for row in maps for a in row]).reshape(len(maps), -1)


def all_blocks(starts: list[int]) -> Iterator[Block]:
    """Every pair once."""
    for a, (start, stop) in enumerate(pairwise(starts)):
        yield Block(a, start, stop, a, start + 1, 1, stop, 0, kernels.WHOLE)
        for b in range(a + 1, len(starts) - 1):
            yield Block(a, start, stop, b, starts[b], 0, starts[b + 1], 0, kernels.WHOLE)


def symmetric_blocks(starts: list[int], maps: list[list[int]]) -> Iterator[Block]:
    """Weighted pairs whose images under all the symmetries give every pair once.

    Lines fall into orbits. One line of each orbit is paired with every line of the later orbits,
    and at half weight with the rest of its own. The weight is also divided by the number of
    symmetries that leave that line in place.
    """
    angles = len(starts) - 1
    # A family is a set of angles that the symmetries map onto each other.
    families = {tuple(sorted({row[a] % angles for row in maps})) for a in range(angles)}
    # Large families first: symmetry saves most on the pairs that they take with them.
    ordered = sorted(families, key=lambda family: (-len(family), family))
    for rank, family in enumerate(ordered):
        a = family[0]
        start, count = starts[a], starts[a + 1] - starts[a]
        middle = start + count // 2
        weight = kernels.WHOLE * 2 * len(family) // len(maps)
        side, centre = (a, start, middle), (a, middle, middle + count % 2)
        for b in (b for later in ordered[rank + 1 :] for b in later):
            yield Block(*side, b, starts[b], 0, starts[b + 1], 0, weight)
            yield Block(*centre, b, starts[b], 0, starts[b + 1], 0, weight // 2)
        for b in family:
            low, high = starts[b], starts[b + 1]
            yield Block(*side, b, low + 1, 1, high - 1, -1, weight)
            yield Block(*side, b, high - 1, -1, high, -1, weight // 2)
            if b != a:
                yield Block(*side, b, low, 1, low + 1, 1, weight // 2)
                yield Block(*centre, b, low + count // 2, 0, low + count // 2 + 1, 0, weight // 4)
