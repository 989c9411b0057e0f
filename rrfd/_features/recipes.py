"""Recipes: which statistics a descriptor holds, and how they become vectors.

Descriptors, models and files each carry their recipe, so adding one changes no stored result. A
released recipe is never edited.
"""

from collections.abc import Callable
from dataclasses import dataclass

from .._core import kernels

# The length of each statistic, given the channels. A grey image's is the start of a colour one's.
_LENGTHS: dict[str, Callable[[int], int]] = {
    "local": kernels.sum_count,
    "centres": lambda channels: channels,
}


@dataclass(frozen=True)
class Recipe:
    """One version of the path from pixels to vectors; docs/method.md explains the numbers."""

    number: int
    statistics: tuple[str, ...]  # the columns that ``local=True`` adds to descriptors
    ridge: float  # added to each variance before the logarithm
    fine_share: float  # of the three finer levels in a vector, against the three coarser
    deviation_power: float  # of the intensity's deviation in the contrast; the rest is brightness
    colour_weight: float  # of the colour planes' derivatives, which are weaker than the intensity's
    radon_planes: int  # how many of the intensity and colour planes the Radon vectors keep
    radon_weight: float  # of the Radon vectors; small, as they change with the image's size

    def __repr__(self) -> str:
        return f"Recipe({self.number})"

    def lengths(self, channels: int) -> dict[str, int]:
        """How many numbers each statistic takes for one image."""
        return {name: _LENGTHS[name](channels) for name in self.statistics}

    def covers(self, other: "Recipe") -> bool:
        """Whether descriptors of this recipe hold all that the other needs."""
        return set(other.statistics) <= set(self.statistics)


RECIPES = {
    1: Recipe(
        number=1,
        statistics=("local", "centres"),
        ridge=1e-3,
        fine_share=0.6,
        deviation_power=0.4,
        colour_weight=4,
        radon_planes=3,
        radon_weight=0.1,
    )
}


def latest_recipe() -> Recipe:
    """The recipe of new descriptors and models."""
    return RECIPES[max(RECIPES)]
