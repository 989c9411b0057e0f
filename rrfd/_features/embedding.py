"""From keys to vectors: each Gaussian becomes the logarithm of its moment matrix."""

from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._core import kernels
from .._io.channels import DEPTHS, common_channels
from .._utils.checks import check_choice, check_flag
from .._utils.packing import triangle_index, triangle_size
from .._utils.types import Floats, Vectors
from .descriptors import Descriptors, resized
from .local import mixing
from .recipes import Recipe, latest_recipe

VECTOR_ILLUMINATIONS = ("gain", "affine", "none")


class Exposure(NamedTuple):
    """The divisors that normalise an image's values. Both are proportional to its gain."""

    contrast: Floats
    brightness: Floats


@dataclass(frozen=True)
class Embedding:
    """A fixed map from the descriptors of one channel count to vectors.

    ``depth`` is the bit depth to whose scale files are brought where brightness counts.
    """

    channels: int
    illumination: str = "gain"
    oriented: bool = False
    depth: int = 0
    recipe: Recipe = field(default_factory=latest_recipe)

    def __post_init__(self) -> None:
        check_choice("illumination", self.illumination, VECTOR_ILLUMINATIONS)
        object.__setattr__(self, "oriented", check_flag("oriented", self.oriented))
        if self.depth not in DEPTHS:
            raise ValueError(f"A depth of {self.depth!r} bits is unknown.")

    @property
    def parameters(self) -> dict[str, Any]:
        """The options that users choose, by the estimators' names for them."""
        return {"illumination": self.illumination, "oriented": self.oriented}

    def fitted_to(self, descriptors: Descriptors) -> Self:
        """The same options, with these descriptors' channels, depth and recipe."""
        recipe = descriptors.settings.recipe.for_vectors
        return replace(self, channels=descriptors.channels, depth=descriptors._depth, recipe=recipe)

    def local(self, descriptors: Descriptors) -> tuple[Vectors, Vectors]:
        """The local key's vectors, and the direction in which each moves as its image is zoomed."""
        columns = descriptors._with_channels(self.channels).columns
        return self._from_sums(columns["local"], columns["centres"], columns["depths"])

    def windows(self, sums: Floats, centres: Floats, depth: int) -> Vectors:
        """Vectors of the local keys of windows that share one image's centres and depth."""
        common_channels([len(centres), self.channels])
        if len(centres) != self.channels:
            sums, centres = (
                resized(sums, kernels.sum_count(self.channels)),
                resized(centres, self.channels),
            )
        return self._from_sums(sums, np.broadcast_to(centres, (len(sums), len(centres))), depth)[0]

    def _from_sums(self, sums: Floats, centres: Floats, depths: Any) -> tuple[Vectors, Vectors]:
        """The vectors and zoom directions of local keys, given each one's centres and depth."""
        sums = np.require(sums, np.float64, ["C", "A"])
        exposure = self._exposure(sums, centres)
        planes = slice(kernels.GREY_VALUES, kernels.GREY_VALUES + self.channels - 1)
        factors = np.empty((len(sums), len(kernels.value_names(self.channels))))
        factors[:] = exposure.contrast[:, None] ** -0.5
        factors[:, kernels.GREY_VALUES :] *= self.recipe.colour_weight
        factors[:, planes] = 1 / exposure.brightness[:, None]
        shifts = np.zeros_like(factors)
        shifts[:, planes] = centres[:, 1:]
        logs = kernels.log_vectors(
            sums[:, kernels.DIRECTIONS :],
            _level_blocks(self.channels),
            factors,
            shifts,
            self.recipe.ridge,
        )
        fine, zoom = logs[:, 0], logs[:, 1] - logs[:, 0]
        vectors = fine + np.float32(1 - self.recipe.fine_share) * zoom

        extras = []
        if self.oriented:
            directions = sums[:, : kernels.DIRECTIONS].reshape(-1, kernels.LEVELS, 3)
            floor = 1e-8 * exposure.contrast**2 * sums[:, kernels.DIRECTIONS] + 1e-300
            shares = directions[..., 1:] / (directions[..., :1] + floor[:, None, None])
            extras.append(shares.reshape(-1, 2 * kernels.LEVELS))
        if self.illumination == "none":
            brightness = exposure.brightness * self.recipe.depth_gains(depths, self.depth)
            # Black has no logarithm, and one far from all others would swamp a model.
            extras.append(np.log(np.where(brightness > 1e-90, brightness, 1))[:, None])
        if extras:
            vectors = np.hstack([vectors, *extras], dtype=np.float32)
            zoom = np.pad(zoom, ((0, 0), (0, vectors.shape[1] - zoom.shape[1])))
        return vectors, zoom

    def _exposure(self, sums: Floats, centres: Floats) -> Exposure:
        """Each image's contrast and brightness, from the moments of its planes."""
        means, variances = plane_moments(sums, centres)
        powers = variances + means**2
        colour = 1e-4 * powers[:, 1:].sum(axis=1) + 1e-200
        if self.illumination == "affine":
            deviation = np.sqrt(variances[:, 0] + colour)
            return Exposure(deviation, 4 * deviation)
        brightness = np.sqrt(powers[:, 0] + colour)
        deviation = np.maximum(np.sqrt(variances[:, 0]), 1e-3 * brightness)
        power = self.recipe.deviation_power
        return Exposure(deviation**power * (brightness / 4) ** (1 - power), brightness)

    def radon(self, descriptors: Descriptors) -> Vectors:
        """Vectors of the Radon keys, pooled into one Gaussian for each type of pair."""
        columns = pool_keys(descriptors._with_channels(self.channels)).columns
        exposure = self._exposure(columns["local"], columns["centres"])
        count, size = len(descriptors), 2 * self.channels
        by_key = columns["gaussians"].transpose(0, 2, 1)
        mix = np.kron(np.eye(2), mixing(self.channels)[: self.recipe.radon_planes])
        means = np.einsum("pc,ikc->ikp", mix, by_key[..., :size])
        means[..., len(mix) // 2 :] = 0  # the local key has the mean colour already
        covariances = mix @ by_key[..., size + triangle_index(size)] @ mix.T

        moments = np.zeros((count, 2, len(mix) + 1, len(mix) + 1))
        moments[..., 0, 0] = 1
        moments[..., 1:, 1:] = covariances
        sums = np.ascontiguousarray(moments[..., *np.tril_indices(len(mix) + 1)])
        shifts = np.zeros((2 * count, len(mix) + 1))
        shifts[:, 1:] = means.reshape(2 * count, len(mix))
        factors = np.repeat(4 / exposure.contrast, 2)[:, None] * np.ones(len(mix) + 1)
        picks = np.arange(len(mix) + 1, dtype=np.int64)[None]
        flat = sums.reshape(2 * count, sums.shape[2])
        return kernels.log_vectors(flat, picks, factors, shifts, self.recipe.ridge).reshape(
            count, 2 * flat.shape[1]
        )

    def local_names(self) -> list[str]:
        """A name for each entry of ``local``'s vectors."""
        values = kernels.value_names(self.channels)
        names = _entry_names("local", [values[i] for i in _level_blocks(self.channels)[0]])
        if self.oriented:
            names += [
                f"direction_{f}{level}" for level in range(kernels.LEVELS) for f in ("cos", "sin")
            ]
        return names + ["log_brightness"] * (self.illumination == "none")

    def radon_names(self) -> list[str]:
        """A name for each entry of ``radon``'s vectors."""
        planes = ["intensity", "colour1", "colour2"][: min(self.channels, self.recipe.radon_planes)]
        values = ["one", *(f"{plane}_{part}" for part in ("difference", "sum") for plane in planes)]
        return _entry_names("radon_type1", values) + _entry_names("radon_type2", values)


def plane_moments(sums: Floats, centres: Floats) -> tuple[Floats, Floats]:
    """The means and the variances of the intensity and the colour planes: (images, channels)."""
    channels = centres.shape[-1]
    planes = np.r_[1, kernels.GREY_VALUES : kernels.GREY_VALUES + channels - 1]
    index = kernels.DIRECTIONS + triangle_index(len(kernels.value_names(channels)))
    pixels = np.maximum(sums[:, kernels.DIRECTIONS, None], 1)
    means, squares = sums[:, index[planes, 0]] / pixels, sums[:, index[planes, planes]] / pixels
    # The last term is the rounding in the sums, which must not pass for contrast.
    return means + centres, np.maximum(squares - means**2, 0) + 1e-7 * squares


@cache
def _level_blocks(channels: int) -> NDArray[np.int64]:
    """Which values make the Gaussian of the three finer levels, and that of the three coarser.

    The second is like the first, of the same texture seen from twice as far.
    """
    step, end = kernels.PER_LEVEL, len(kernels.value_names(channels))
    starts = (2, 2 + step)
    return np.array(
        [np.r_[0, i : i + 3 * step, kernels.GREY_VALUES : end] for i in starts], np.int64
    )


def _entry_names(prefix: str, values: list[str]) -> list[str]:
    return [f"{prefix}__{b}__{a}" for i, a in enumerate(values) for b in values[: i + 1]]


def pool_keys(descriptors: Descriptors) -> Descriptors:
    """Merge the Radon keys of each type, which gives the descriptors of ``bin_size=1``."""
    settings, size = descriptors.settings, 2 * descriptors.channels
    if settings.keys == 2:
        return descriptors
    counts = descriptors.counts.reshape(-1, 2, settings.keys // 2)
    totals = counts.sum(axis=2)
    shares = counts / np.maximum(totals, 1)[..., None]
    packed = descriptors.columns["gaussians"].reshape(
        -1, size + triangle_size(size), *counts.shape[1:]
    )
    pooled = np.einsum("ivtk,itk->ivt", packed, shares)
    away = packed[:, :size] - pooled[:, :size, :, None]
    between = np.einsum("iatk,ibtk->iabt", away * shares[:, None], away)
    pooled[:, size:] += between[:, *np.tril_indices(size)]
    columns = descriptors.columns | {"counts": totals, "gaussians": pooled}
    return Descriptors(replace(settings, bin_size=1), descriptors.channels, columns)
