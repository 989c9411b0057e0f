"""How bright and how contrasty a whole raster is, so that a pixel's features can ignore it.

Standardising an image is right if it shows the usual mix of things. A crop or a slice of one phase
does not, and standardising would make it look like the mix. So an image is taken to be exposed
like a training image wherever that makes its patches clearly more familiar.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates

from .._io.channels import depth_gains
from .._io.raster import Raster
from .._utils.types import Floats
from .brightness import Scaling, patch_moments, sample_patches, sound_patches

_MOST_KEPT = 8  # training images whose exposures and patches a model keeps
# The lead, in log likelihood a patch, that a training image's exposure needs over standardising.
# It shrinks as the standardised patches' distribution diverges from the usual mix.
_MARGIN = 0.3
_DIVERGENCE_WEIGHT = 2
# Patches are compared by their means and by the logarithms of their deviations.
_BINS = 64
_LOWS, _STEPS = np.array([-6.4, -5.5]), np.array([0.2, 0.125])
_BLUR = (0.75, 1.5)  # in bins
_UNFAMILIAR = 0.01  # the share of any image's patches that may be like nothing in training
_FAMILIAR = -8.0  # the least log density, a bin, of an image that is exposed like a training image


@dataclass(frozen=True)
class Exposures:
    """The exposures of some training images, and their patches once those are applied.

    Each row of ``known`` is an offset and a unit, for files of ``depth`` bits. Each row of
    ``patches`` is a mean and a deviation.
    """

    illumination: str
    depth: int
    known: Floats = field(default_factory=lambda: np.empty((0, 2)))
    patches: Floats = field(default_factory=lambda: np.empty((0, 2)))

    def of(self, raster: Raster) -> Scaling:
        """The exposure by which to read a raster."""
        if self.illumination == "none":
            return self._choose(np.empty((0, 2)), raster.depth)
        return self._choose(sound_patches(sample_patches(raster)), raster.depth)

    def including(self, patches: Floats, depth: int) -> tuple["Exposures", Scaling]:
        """These exposures with that of an image of these patches, and the one to read it by."""
        chosen = self._choose(patches, depth)
        if len(self.known) >= _MOST_KEPT:
            return self, chosen
        known = np.vstack([self.known, chosen.times(1 / self._gain(depth))])
        patches = np.vstack([self.patches, _exposed(patches, chosen)])
        return replace(self, known=known, patches=patches), chosen

    def _choose(self, patches: Floats, depth: int) -> Scaling:
        known = [Scaling(*row).times(self._gain(depth)) for row in self.known.tolist()]
        if known and (self.illumination == "none" or not len(patches)):
            return known[0]
        own = self._standardising(patches)
        if not len(self.patches):
            return own
        standardised, candidates = _exposed(patches, own), [own, *known]
        fits = [
            _log_density(_exposed(patches, one), self._density * (own.unit / one.unit))
            for one in candidates
        ]
        divergence = _log_density(standardised, _density(standardised)) - fits[0]
        fits[0] += _MARGIN - _DIVERGENCE_WEIGHT * divergence
        return candidates[int(np.argmax(fits))] if max(fits) > _FAMILIAR else own

    def _gain(self, depth: int) -> float:
        return float(depth_gains(self.depth, depth))

    def _standardising(self, patches: Floats) -> Scaling:
        if not len(patches):
            return Scaling(0, 1)
        mean, deviation = patch_moments(patches)
        brightness = math.hypot(mean, deviation) or 1
        if self.illumination == "gain" and len(self.known):
            return Scaling(*self.known[0]).times(brightness / self._usual_brightness)
        return Scaling(mean, deviation if deviation > 1e-12 * brightness else brightness)

    @cached_property
    def _usual_brightness(self) -> float:
        """The kept patches' root mean square, at the first training image's exposure."""
        offset, unit = self.known[0]
        mean, deviation = patch_moments(self.patches) if len(self.patches) else (0, 1)
        return math.hypot(offset + unit * mean, unit * deviation) or 1

    @cached_property
    def _density(self) -> Floats:
        return _density(self.patches)


def _density(patches: Floats) -> Floats:
    rows, columns = np.rint(_places(patches)).clip(0, _BINS - 1).astype(np.intp)
    counts = np.bincount(rows * _BINS + columns, minlength=_BINS**2).reshape(_BINS, _BINS)
    return np.asarray(gaussian_filter(counts / len(rows), _BLUR))


def _log_density(patches: Floats, density: Floats) -> float:
    densities = map_coordinates(density, _places(patches), order=1)
    return float(np.log(densities + _UNFAMILIAR / _BINS**2).mean())


def _exposed(patches: Floats, exposure: Scaling) -> Floats:
    return np.asarray((patches - [exposure.offset, 0]) / exposure.unit)


def _places(patches: Floats) -> Floats:
    """Where exposed patches lie among the bins: (2, patches)."""
    points = np.column_stack([patches[:, 0], np.log(patches[:, 1] + 0.01)])
    return np.asarray(((points - _LOWS) / _STEPS).T)
