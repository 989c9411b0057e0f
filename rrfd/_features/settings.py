"""The settings that a descriptor is made with."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from .._radon.settings import RadonSettings
from .._utils.checks import check_count, check_flag
from .recipes import Recipe, chosen_recipe, latest_recipe


@dataclass(frozen=True)
class Settings(RadonSettings):
    """The arguments of :func:`rrfd.describe` that shape its result, and the recipe.

    With ``alpha``, which a fit may find, a fourth of four channels is read as transparency.
    """

    local: bool = False
    downscale: int = 1
    recipe: Recipe = field(default_factory=latest_recipe)
    alpha: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "local", check_flag("local", self.local))
        object.__setattr__(self, "downscale", check_count("downscale", self.downscale))

    @property
    def keys(self) -> int:
        return super().keys * self.recipe.whole_keys

    @property
    def arguments(self) -> dict[str, Any]:
        """The settings that users choose, by name."""
        return {k: value for k, value in vars(self).items() if k not in ("recipe", "alpha")}

    @property
    def stored(self) -> dict[str, Any]:
        """The settings for a file's header, which has the recipe elsewhere."""
        return self.arguments | ({"alpha": True} if self.alpha else {})

    def statistics(self, channels: int) -> dict[str, tuple[int, type]]:
        """The columns that descriptors hold beside the Radon keys, with their lengths and types."""
        return self.recipe.layout(channels) if self.local else {}

    def check_matches(self, other: "Settings", ignore: Collection[str] = ()) -> None:
        """Refuse descriptors of ``other`` settings, naming the first that stands in the way."""
        for name, ours in self.arguments.items():
            if name not in ignore and ours != (theirs := getattr(other, name)):
                raise ValueError(
                    f"Descriptors made with {name}={theirs!r} cannot be used where "
                    f"{name}={ours!r}; describe the images with {name}={ours!r}."
                )
        if self.local and "recipe" not in ignore and not other.recipe.covers(self.recipe):
            raise ValueError(
                f"Descriptors of recipe {other.recipe.number} lack statistics that recipe "
                f"{self.recipe.number} needs; describe the images again."
            )


@lru_cache(16)
def thumbnail_settings(settings: Settings) -> Settings:
    """The settings of the Radon keys that such descriptors hold of their images' thumbnails."""
    return replace(settings, bin_size=1, local=False, recipe=chosen_recipe(settings.recipe.number))
