"""The settings that a descriptor is made with."""

import math
from collections.abc import Collection
from dataclasses import dataclass, fields
from numbers import Integral, Real

from .limits import MAX_ANGLES, MAX_LEVELS

PROJECTIONS = ("mean", "sum")
# Raise this whenever the same image and settings would give another descriptor or vector.
RECIPE = 1


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} is {value!r}; choose from {', '.join(map(repr, choices))}.")


def check_count(name: str, value: object, least: int = 1) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} is {value!r}; it must be a whole number, at least {least}.")
    return int(value)


def check_positive(name: str, value: object) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} is {value!r}; it must be a positive number.")
    return float(value)


def _parts(name: str, step: object, whole: int, most: int, examples: str) -> int:
    """How many times ``step`` goes into ``whole``."""
    parts = whole / float(step) if isinstance(step, Real) and float(step) > 0 else math.nan
    if parts > most + 0.5:
        raise ValueError(f"{name} is {step!r}, below the limit of {whole / most:g}; raise it.")
    if not (parts >= 0.5 and math.isclose(parts, round(parts), rel_tol=1e-6)):
        raise ValueError(f"{name} is {step!r}; it must divide {whole}, as {examples} do.")
    return round(parts)


@dataclass(frozen=True)
class Settings:
    """The arguments of :func:`rrfd.describe` that shape its result."""

    angle_step: float = 30.0
    bin_size: float = 0.1
    projection: str = "mean"
    local: bool = False
    downscale: int = 1

    def __post_init__(self) -> None:
        check_choice("projection", self.projection, PROJECTIONS)
        angles = _parts("angle_step", self.angle_step, 180, MAX_ANGLES, "15, 30 and 45")
        levels = _parts("bin_size", self.bin_size, 1, MAX_LEVELS, "0.05, 0.1 and 0.25")
        object.__setattr__(self, "angle_step", 180 / angles)
        object.__setattr__(self, "bin_size", 1 / levels)
        object.__setattr__(self, "local", bool(self.local))
        object.__setattr__(self, "downscale", check_count("downscale", self.downscale))

    @property
    def angles(self) -> int:
        return round(180 / self.angle_step)

    @property
    def levels(self) -> int:
        return round(1 / self.bin_size)

    @property
    def keys(self) -> int:
        return self.levels * (self.levels + 1)

    def check_matches(self, other: "Settings", ignore: Collection[str] = ()) -> None:
        """Raise an error that names the first setting in which ``other`` differs."""
        for name in (field.name for field in fields(self) if field.name not in ignore):
            ours, theirs = getattr(self, name), getattr(other, name)
            if ours != theirs:
                raise ValueError(
                    f"Descriptors made with {name}={theirs!r} cannot be used where "
                    f"{name}={ours!r}; describe the images with {name}={ours!r}."
                )
