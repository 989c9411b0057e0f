"""The settings that shape the Radon keys."""

import math
from dataclasses import dataclass
from numbers import Real

from .._utils.checks import check_choice
from .._utils.limits import MAX_ANGLES, MAX_LEVELS

PROJECTIONS = ("mean", "sum")


def _steps_in(name: str, step: object, whole: int, most: int, examples: str) -> int:
    """How many times ``step`` goes into ``whole``."""
    parts = whole / float(step) if isinstance(step, Real) and float(step) > 0 else math.nan
    if parts > most + 0.5:
        raise ValueError(f"{name} is {step!r}, below the limit of {whole / most:g}; raise it.")
    if not (parts >= 0.5 and math.isclose(parts, round(parts), rel_tol=1e-6)):
        raise ValueError(f"{name} is {step!r}; it must divide {whole}, as {examples} do.")
    return round(parts)


@dataclass(frozen=True)
class RadonSettings:
    """The angles, the bins and the kind of projection, checked and made exact."""

    angle_step: float = 30.0
    bin_size: float = 0.1
    projection: str = "mean"

    def __post_init__(self) -> None:
        check_choice("projection", self.projection, PROJECTIONS)
        angles = _steps_in("angle_step", self.angle_step, 180, MAX_ANGLES, "15, 30 and 45")
        levels = _steps_in("bin_size", self.bin_size, 1, MAX_LEVELS, "0.05, 0.1 and 0.25")
        object.__setattr__(self, "angle_step", 180 / angles)
        object.__setattr__(self, "bin_size", 1 / levels)

    @property
    def angles(self) -> int:
        return round(180 / self.angle_step)

    @property
    def levels(self) -> int:
        """The number of bins of each invariant."""
        return round(1 / self.bin_size)

    @property
    def keys(self) -> int:
        return self.levels * (self.levels + 1)
