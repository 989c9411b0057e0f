"""Recipes: which statistics a descriptor holds, and how they become vectors.

Descriptors, models and files each carry their recipe, so adding one changes no stored result. A
released recipe is never edited.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._core import kernels
from .._io.channels import depth_gains
from .._radon.keys import key_size
from .._utils.checks import check_count
from .._utils.types import Floats
from .swatches import SWATCH_SIDE
from .thumbnails import SKETCH_SIDE, THUMBNAIL_KEYS

# Each statistic's length, given the channels, and its type. But for the thumbnail's Gaussians, a
# grey image's is the start of a colour one's.
_STATISTICS: dict[str, tuple[Callable[[int], int], type]] = {
    "local": (kernels.sum_count, np.float64),
    "sampled": (kernels.sum_count, np.float64),
    "centres": (lambda channels: channels, np.float64),
    "pooled": (lambda channels: kernels.pooled_count(), np.float64),
    "swatch": (lambda channels: channels * SWATCH_SIDE**2, np.int16),
    "sketch": (lambda channels: SKETCH_SIDE**2, np.uint16),
    "thumbnail_counts": (lambda channels: THUMBNAIL_KEYS, np.int64),
    "thumbnail_gaussians": (lambda channels: THUMBNAIL_KEYS * key_size(channels), np.float64),
}
THUMBNAIL = ("thumbnail_counts", "thumbnail_gaussians")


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
    radon_weight: float  # of the Radon vectors; small, as they change with what is in view
    odd_depths: bool  # whether files of 9 to 15 bits are told from those of 16
    # For a recipe with the pooled key: its ridge, and the weights of its two parts in a vector.
    pool_ridge: float = 0
    pool_weight: float = 0
    alignment_weight: float = 0
    whole_keys: bool = True  # False leaves the whole image's Radon keys out of descriptors

    def __repr__(self) -> str:
        return f"Recipe({self.number})"

    def layout(self, channels: int) -> dict[str, tuple[int, type]]:
        """The length and the type of each statistic, for one image."""
        chosen = {name: _STATISTICS[name] for name in self.statistics}
        return {name: (length(channels), dtype) for name, (length, dtype) in chosen.items()}

    def without(self, *names: str) -> "Recipe":
        """This recipe, for a use that does not need these statistics."""
        return replace(self, statistics=tuple(one for one in self.statistics if one not in names))

    @cached_property
    def for_models(self) -> "Recipe":
        """This recipe without what only earlier recipes' models, and distances, need.

        The thumbnail's keys stand for the whole image's, and the sampled key for the local one.
        """
        needed = self if self.key == "local" else self.without("local")
        return replace(needed, whole_keys=not self.has_thumbnail)

    @cached_property
    def for_vectors(self) -> "Recipe":
        """That, without the statistics that only fitting needs."""
        return self.for_models.without("sketch", "swatch")

    @property
    def key(self) -> str:
        """The column of the local key that vectors are made from."""
        return "sampled" if "sampled" in self.statistics else "local"

    @property
    def has_thumbnail(self) -> bool:
        return THUMBNAIL[0] in self.statistics

    @property
    def pooled(self) -> bool:
        return "pooled" in self.statistics

    def depth_gains(self, depths: Any, target: int) -> Floats:
        """The factors that bring files to the scale of ``target`` bits."""
        if target == 16 and not self.odd_depths:
            depths = np.where(np.greater(depths, 8), 16, depths)
        return depth_gains(depths, target)

    def covers(self, other: "Recipe") -> bool:
        """Whether descriptors of this recipe hold all that the other needs."""
        return set(other.statistics) <= set(self.statistics) and other.whole_keys <= self.whole_keys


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
        odd_depths=False,
    )
}
RECIPES[2] = replace(
    RECIPES[1],
    number=2,
    statistics=("local", "sampled", "centres", "pooled", "sketch", "swatch", *THUMBNAIL),
    odd_depths=True,
    pool_ridge=3e-3,
    pool_weight=0.6,
    alignment_weight=2.0,
)


def latest_recipe() -> Recipe:
    """The recipe of new descriptors and models."""
    return RECIPES[max(RECIPES)]


def chosen_recipe(number: object) -> Recipe:
    """The recipe that a ``recipe`` argument names; the latest for None."""
    if number is None or isinstance(number, Recipe):
        return number or latest_recipe()
    if (chosen := check_count("recipe", number)) not in RECIPES:
        raise ValueError(
            f"recipe is {number!r}; choose from {list(RECIPES)}, or None for the latest."
        )
    return RECIPES[chosen]


def earlier(first: Recipe, second: Recipe) -> Recipe:
    """The recipe that both can serve, as each adds to those before it."""
    return second if second.number < first.number else first
