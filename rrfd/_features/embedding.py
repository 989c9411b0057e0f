"""From keys to vectors: each Gaussian becomes the logarithm of its moment matrix."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._core import kernels
from .._io.channels import DEPTHS, common_channels
from .._utils.checks import check_choice, check_flag
from .._utils.packing import triangle_index, triangle_size
from .._utils.types import Codes, Floats, Vectors
from .descriptors import Descriptors, resized
from .local import mixing, split_keys
from .recipes import Recipe, earlier, latest_recipe

VECTOR_ILLUMINATIONS = ("gain", "affine", "none")


_PHASOR_NAMES = ("slope_parallel", "slope_square", "saddle_parallel", "saddle_square")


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
        """These options, with the descriptors' channels and depth, and a recipe they can serve."""
        recipe = earlier(self.recipe, descriptors.settings.recipe).for_vectors
        return replace(self, channels=descriptors.channels, depth=descriptors._depth, recipe=recipe)

    def local(self, descriptors: Descriptors) -> tuple[Vectors, Vectors]:
        """The local vectors, and the direction in which each moves as its image is zoomed."""
        columns = descriptors._with_channels(self.channels).columns
        return self.of_statistics(columns, columns["depths"])

    def windows(self, sums: Floats, centres: Floats, depth: int) -> Vectors:
        """Vectors of the keys of one image's windows, with shared centres or a row for each."""
        channels = centres.shape[-1]
        common_channels([channels, self.channels])
        columns = split_keys(sums, channels)
        if channels != self.channels:
            columns[self.recipe.key] = resized(columns["local"], kernels.sum_count(self.channels))
        centres = np.broadcast_to(resized(centres, self.channels), (len(sums), self.channels))
        return self.of_statistics(columns | {"centres": centres}, depth)[0]

    def of_statistics(self, columns: Mapping[str, Floats], depths: Any) -> tuple[Vectors, Vectors]:
        """The vectors and zoom directions of descriptors' columns, in this channel count."""
        sums, centres = _readable(columns[self.recipe.key]), columns["centres"]
        exposure = self._exposure(sums, centres)
        # Each part is measured at two scales: (images, 2, entries).
        parts = [self._local_logs(sums, centres, exposure)]
        if self.recipe.pooled:
            parts += self._pooled_parts(_readable(columns["pooled"]), sums, exposure)
        scales = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2, dtype=np.float32)
        zoom = scales[:, 1] - scales[:, 0]
        vectors = scales[:, 0] + np.float32(1 - self.recipe.fine_share) * zoom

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

    def _local_logs(self, sums: Floats, centres: Floats, exposure: Exposure) -> NDArray[Any]:
        planes = slice(kernels.GREY_VALUES, kernels.GREY_VALUES + self.channels - 1)
        factors = np.empty((len(sums), kernels.value_count(self.channels)))
        factors[:] = exposure.contrast[:, None] ** -0.5
        factors[:, kernels.GREY_VALUES :] *= self.recipe.colour_weight
        factors[:, planes] = 1 / exposure.brightness[:, None]
        shifts = np.zeros_like(factors)
        shifts[:, planes] = centres[:, 1:]
        products, blocks = sums[:, kernels.DIRECTIONS :], _level_blocks(self.channels)
        return kernels.log_vectors(products, blocks, factors, shifts, self.recipe.ridge)

    def _pooled_parts(self, pooled: Floats, sums: Floats, exposure: Exposure) -> list[NDArray[Any]]:
        """The logarithms of the pools' Gaussian, and how aligned the whole image is."""
        recipe, count = self.recipe, len(pooled)
        factors = (exposure.contrast[:, None] ** -0.5).repeat(kernels.POOL_VALUES, axis=1)
        products = pooled[:, kernels.PHASOR_SUMS :]
        logs = kernels.log_vectors(
            products, _pool_blocks(), factors, 0 * factors, recipe.pool_ridge
        )
        phasors = pooled[:, : kernels.PHASOR_SUMS].reshape(
            count, kernels.LEVELS * kernels.PHASORS, 2
        )
        # The floor keeps the direction of rounding errors from passing for alignment.
        floor = 0.01 * exposure.contrast**0.5 * sums[:, kernels.DIRECTIONS] + 1e-300
        lengths = np.hypot(*phasors.T).T / (sums[:, _phasor_weights()] + floor[:, None])
        # A window shares the pools that it cuts, so it can get phasors from pixels that it lacks.
        roots, span = np.sqrt(np.minimum(lengths, 1) + 0.01), 3 * kernels.PHASORS
        alignment = np.stack([roots[:, :span], roots[:, -span:]], axis=1)
        return [np.float32(recipe.pool_weight) * logs, recipe.alignment_weight * alignment]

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
        """Vectors of the Radon keys, with one Gaussian for each type of pair."""
        converted = descriptors._with_channels(self.channels)
        exposure = self._exposure(converted.columns[self.recipe.key], converted.columns["centres"])
        keys = converted._of_thumbnails() if self.recipe.has_thumbnail else pool_keys(converted)
        count, size = len(descriptors), 2 * self.channels
        by_key = keys.columns["gaussians"].transpose(0, 2, 1)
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
        if self.recipe.pooled:
            values = kernels.pool_value_names()
            names += _entry_names("pooled", [values[i] for i in _pool_blocks()[0]])
            names += [f"alignment__{kind}{level}" for level in range(3) for kind in _PHASOR_NAMES]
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
    pixels = np.maximum(sums[:, kernels.DIRECTIONS, None], 1)
    means, squares = (sums[:, at] / pixels for at in _plane_sums(centres.shape[-1]))
    # The last term is the rounding in the sums, which must not pass for contrast.
    return means + centres, np.maximum(squares - means**2, 0) + 1e-7 * squares


@cache
def _plane_sums(channels: int) -> tuple[Codes, Codes]:
    """Where a local key has the sums of the planes, and of their squares."""
    planes = np.r_[1, kernels.GREY_VALUES : kernels.GREY_VALUES + channels - 1]
    index = kernels.DIRECTIONS + triangle_index(kernels.value_count(channels))
    return index[planes, 0], index[planes, planes]


@cache
def _level_blocks(channels: int) -> NDArray[np.int64]:
    """Which values make the Gaussian of the three finer levels, and that of the three coarser.

    The second is like the first, of the same texture seen from twice as far.
    """
    step, end = kernels.PER_LEVEL, kernels.value_count(channels)
    starts = (2, 2 + step)
    return np.array(
        [np.r_[0, i : i + 3 * step, kernels.GREY_VALUES : end] for i in starts], np.int64
    )


@cache
def _pool_blocks() -> NDArray[np.int64]:
    """The same for the pools' values. The last of three levels has no next one to agree with."""
    step = kernels.PER_POOL_LEVEL
    return np.array([np.r_[0, i : i + 3 * step - 1] for i in (1, 1 + step)], np.int64)


@cache
def _phasor_weights() -> Codes:
    """Where a local key has the sum of each phasor's length: that of a slope or of a saddle."""
    values = 2 + np.add.outer(kernels.PER_LEVEL * np.arange(kernels.LEVELS), [0, 0, 1, 1])
    return np.asarray(kernels.DIRECTIONS + triangle_index(kernels.GREY_VALUES)[0, values.ravel()])


def _readable(sums: Floats) -> Floats:
    """The sums with aligned, packed rows, as the kernels need. The rows may lie apart."""
    return sums if sums.flags.aligned and sums.strides[-1] == 8 else np.array(sums, order="C")


def _entry_names(prefix: str, values: list[str]) -> list[str]:
    return [f"{prefix}__{b}__{a}" for i, a in enumerate(values) for b in values[: i + 1]]


def pool_keys(descriptors: Descriptors) -> Descriptors:
    """Merge the Radon keys of each type, which gives the descriptors of ``bin_size=1``."""
    settings, size = descriptors.settings, 2 * descriptors.channels
    if settings.keys <= 2:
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
