"""Descriptors: what :func:`rrfd.describe` returns."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from .._core import kernels
from .._io.channels import common_channels, usual_depth
from .._radon.keys import key_size
from .._utils.packing import sub_triangle, triangle_index
from .._utils.types import Floats, Mask
from .recipes import Recipe
from .settings import Settings, thumbnail_settings
from .thumbnails import THUMBNAIL_KEYS

# Which of a grey key's two values, the half difference and the half sum, each RGB value repeats.
_RGB_FROM_GREY = np.repeat([0, 1], 3)


class Descriptors:
    """The descriptors of a collection of images.

    :func:`rrfd.describe` makes them. They index like a one-dimensional array, and estimators take
    them in place of images.

    Parameters
    ----------
    settings : Settings
        What they were made with: ``angle_step``, ``bin_size``, ``projection``, ``local``,
        ``downscale`` and the ``recipe``.
    channels : int
        The images' channel count.
    columns : dict of arrays
        The packed storage, with a row for each image. docs/files.md gives the layout.
    grid_shape : (int, int), optional
        For :func:`rrfd.describe_windows`, the rows and columns of windows, in row-major order.

    Examples
    --------
    >>> described = rrfd.describe(np.random.default_rng(0).random((5, 32, 32)))
    >>> len(described[1:3]), described.covariances.shape
    (2, (5, 110, 2, 2))
    """

    def __init__(
        self,
        settings: Settings,
        channels: int,
        columns: Mapping[str, Any],
        grid_shape: tuple[int, int] | None = None,
    ) -> None:
        self.settings = settings
        self.channels = channels
        self.columns = dict(columns)
        self.grid_shape = grid_shape

    @property
    def counts(self) -> NDArray[np.int64]:
        """The number of pairs in each Radon key: (images, keys)."""
        return np.asarray(self.columns["counts"])

    @property
    def means(self) -> NDArray[np.float64]:
        """Each key's mean half differences, then half sums: (images, keys, 2 * channels)."""
        return np.asarray(self.columns["gaussians"])[:, : 2 * self.channels].transpose(0, 2, 1)

    @property
    def covariances(self) -> NDArray[np.float64]:
        """Each key's covariance, not regularised: (images, keys, 2 * channels, 2 * channels)."""
        size = 2 * self.channels
        by_key = np.asarray(self.columns["gaussians"]).transpose(0, 2, 1)
        return by_key.take(size + triangle_index(size), axis=2)

    @property
    def shape(self) -> tuple[int]:
        """The number of images, as a tuple of one."""
        return (len(self),)

    @property
    def _depth(self) -> int:
        """The commonest bit depth among the images that came from files, or 0."""
        return usual_depth(self.columns["depths"])

    @property
    def nbytes(self) -> int:
        """The bytes that the descriptors take when they are in memory."""
        return len(self) * row_bytes(self.settings, self.channels)

    def __len__(self) -> int:
        return len(self.columns["depths"])

    def __getitem__(self, index: Any) -> "Descriptors":
        index = as_rows(index)
        columns = {name: column[index] for name, column in self.columns.items()}
        return Descriptors(self.settings, self.channels, columns)

    def __iter__(self) -> Iterator["Descriptors"]:
        return (self[i : i + 1] for i in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        raise TypeError("these are descriptors, not pixels; pass the images themselves.")

    def __repr__(self) -> str:
        return f"Descriptors(images={len(self)}, channels={self.channels}, {self.settings})"

    def _with_channels(self, channels: int) -> "Descriptors":
        """These descriptors as colour or as grey.

        Grey becomes three equal channels. Colour becomes the mean of its channels: exactly so for
        the local key and the half sums, and for the half differences where the channels are equal.
        """
        if channels == self.channels:
            return self
        if not len(self):
            return Descriptors(
                self.settings, channels, empty_columns(self.settings, channels, (0,))
            )
        common_channels([self.channels, channels])
        columns = {name: np.asarray(column) for name, column in self.columns.items()}
        columns["gaussians"] = _converted_keys(columns["gaussians"], channels)
        for name, (length, _) in self.settings.statistics(channels).items():
            if name == "thumbnail_gaussians":
                by_key = columns[name].reshape(len(self), -1, THUMBNAIL_KEYS)
                columns[name] = _converted_keys(by_key, channels).reshape(len(self), length)
            else:
                columns[name] = resized(columns[name], length)
        return Descriptors(self.settings, channels, columns, self.grid_shape)

    def _write(self, rows: slice | NDArray[Any], part: "Descriptors") -> None:
        """Copy ``part`` into these rows."""
        given = part._with_channels(self.channels).columns
        for name, column in self.columns.items():
            column[rows] = given[name]

    def _blank(self) -> Mask:
        """Which rows are windows that had too little inside their mask to be described."""
        return np.asarray(~self._telling_counts().any(axis=1))

    def _telling_counts(self) -> NDArray[np.int64]:
        """Counts of pairs that are zero only for blank rows, even with no whole image's keys."""
        return np.asarray(self.columns.get("thumbnail_counts", self.columns["counts"]))

    def _sketches(self) -> NDArray[np.uint16]:
        """Each image's sketch, which has no length in a recipe without one."""
        return np.asarray(self.columns.get("sketch", np.empty((len(self), 0), np.uint16)))

    @property
    def _local_key(self) -> Floats:
        return np.asarray(self.columns[self.settings.recipe.key])

    def _pixels(self) -> Floats:
        """About how many pixels of each image are inside its mask."""
        return self._local_key[:, kernels.DIRECTIONS]

    def _fingerprints(self) -> Floats:
        """A row for each image that is equal only for copies of it. It needs the local key."""
        first_sums = self._local_key[:, : kernels.DIRECTIONS + 3]
        return np.hstack([first_sums, self.columns["centres"]])

    def _for(self, recipe: Recipe) -> "Descriptors":
        """Only those columns that descriptors of this recipe have, which these must cover."""
        if recipe is self.settings.recipe:
            return self
        columns = {name: self.columns[name] for name in ("depths", *recipe.statistics)}
        keys = self.columns if recipe.whole_keys else no_keys(len(self), self.channels)
        columns |= {name: keys[name] for name in ("counts", "gaussians")}
        return Descriptors(replace(self.settings, recipe=recipe), self.channels, columns)

    def _of_thumbnails(self) -> "Descriptors":
        """The Radon keys of the images' thumbnails, as if those had been described."""
        shape = len(self), key_size(self.channels), THUMBNAIL_KEYS
        columns = {
            "counts": self.columns["thumbnail_counts"],
            "gaussians": self.columns["thumbnail_gaussians"].reshape(shape),
            "depths": self.columns["depths"],
        }
        return Descriptors(thumbnail_settings(self.settings), self.channels, columns)

    def _radon_only(self) -> "Descriptors":
        """These descriptors without the local key."""
        dropped = self.settings.recipe.statistics
        columns = {name: column for name, column in self.columns.items() if name not in dropped}
        settings = replace(self.settings, local=False)
        return Descriptors(settings, self.channels, columns, self.grid_shape)


def _converted_keys(gaussians: NDArray[Any], channels: int) -> NDArray[Any]:
    """Grey keys as RGB, or RGB keys as grey: (images, values, keys)."""
    if channels == 3:
        repeated = np.r_[_RGB_FROM_GREY, 2 + sub_triangle(2, _RGB_FROM_GREY)]
        return np.asarray(gaussians.take(repeated, axis=1))
    blocks = 6 + triangle_index(6).reshape(2, 3, 2, 3)
    covariances = (blocks[a, :, b].ravel() for a, b in ((0, 0), (1, 0), (1, 1)))
    groups = [np.arange(3), np.arange(3, 6), *covariances]
    return np.asarray(np.stack([gaussians[:, rows].mean(axis=1) for rows in groups], 1))


def empty_columns(
    settings: Settings, channels: int, shape: tuple[int, ...]
) -> dict[str, NDArray[Any]]:
    """Zeroed storage for an array of images of this shape."""
    columns: dict[str, NDArray[Any]] = {
        "counts": np.zeros((*shape, settings.keys), np.int64),
        "gaussians": np.zeros((*shape, key_size(channels), settings.keys)),
        "depths": np.zeros(shape, np.uint8),
    }
    for name, (length, dtype) in settings.statistics(channels).items():
        columns[name] = np.zeros((*shape, length), dtype)
    return columns


def no_keys(count: int, channels: int) -> dict[str, NDArray[Any]]:
    """The Radon keys' columns for descriptors that leave them out."""
    gaussians = np.empty((count, key_size(channels), 0))
    return {"counts": np.empty((count, 0), np.int64), "gaussians": gaussians}


def resized(values: NDArray[Any], length: int) -> NDArray[Any]:
    """Cut or zero-pad the last axis. A grey local key is the start of the colour one."""
    out = np.zeros((*values.shape[:-1], length), values.dtype)
    out[..., : values.shape[-1]] = values[..., :length]
    return out


def row_bytes(settings: Settings, channels: int) -> int:
    """The memory that one image's descriptor takes."""
    return sum(column.nbytes for column in empty_columns(settings, channels, (1,)).values())


def as_rows(index: Any) -> slice | NDArray[Any]:
    """Turn any index of descriptors into a slice or a flat array, which keep the axis."""
    if isinstance(index, tuple):  # scikit-learn asks for X[rows, ...]
        if len(index) != 1 and not (len(index) == 2 and index[1] is Ellipsis):
            raise IndexError("Descriptors have one axis, which counts images.")
        index = index[0]
    if isinstance(index, slice):
        return index
    rows = np.atleast_1d(index)
    if rows.ndim > 1:
        raise IndexError("Descriptors have one axis, so their index must be flat.")
    return rows if rows.size else slice(0)


def concatenate(descriptors: Iterable[Descriptors]) -> Descriptors:
    """Join descriptors that were made with the same settings.

    Where grey meets colour, the grey images count as three equal channels.

    Parameters
    ----------
    descriptors : iterable of Descriptors
        One or more collections.

    Returns
    -------
    Descriptors
        Their images, in order.

    Raises
    ------
    ValueError
        If the settings differ; the message names the setting.

    Examples
    --------
    >>> grey, colour = rrfd.describe(np.ones((2, 16, 16))), rrfd.describe(np.ones((1, 16, 16, 3)))
    >>> concatenate([grey, colour]).means.shape
    (3, 110, 6)
    """
    parts = [descriptors] if isinstance(descriptors, Descriptors) else list(descriptors)
    if not parts or not all(isinstance(part, Descriptors) for part in parts):
        raise ValueError("concatenate needs one or more results of rrfd.describe.")
    # The result holds what all the parts hold, which is what the earliest recipe does.
    settings = min((part.settings for part in parts), key=lambda one: one.recipe.number)
    for part in parts:
        settings.check_matches(part.settings)
    parts = [part for part in parts if len(part)] or parts[:1]
    if len(parts) == 1:
        return parts[0][:]
    channels = common_channels(part.channels for part in parts)
    starts = np.cumsum([0, *map(len, parts)])
    whole = Descriptors(settings, channels, empty_columns(settings, channels, (starts[-1],)))
    for start, part in zip(starts, parts, strict=False):
        whole._write(slice(start, start + len(part)), part)
    return whole
