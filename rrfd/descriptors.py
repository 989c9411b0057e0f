"""Descriptors: what :func:`rrfd.describe` returns."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .packing import sub_triangle, triangle_index
from .settings import Settings


class Descriptors:
    """The descriptors of a collection of images.

    They index like a one-dimensional array, and estimators take them in place of images.

    Attributes
    ----------
    settings : Settings
        What they were made with.
    channels : int
    grid_shape : (rows, columns) or None
        For :func:`rrfd.describe_windows`, the grid of windows, which are in row-major order.
    columns : dict of arrays
        The packed storage, one row an image. docs/files.md gives the layout.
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
        return (len(self),)

    @property
    def nbytes(self) -> int:
        return sum(int(column.nbytes) for column in self.columns.values())

    def __len__(self) -> int:
        return len(self.columns["counts"])

    def __getitem__(self, index: Any) -> "Descriptors":
        if isinstance(index, tuple):  # scikit-learn asks for X[rows, ...]
            if len(index) != 1 and not (len(index) == 2 and index[1] is Ellipsis):
                raise IndexError("Descriptors have one axis, which counts images.")
            index = index[0]
        if not isinstance(index, slice):
            index = np.atleast_1d(index)
            if index.ndim > 1:
                raise IndexError("Descriptors have one axis, so their index must be flat.")
            if not index.size:
                index = slice(0)
        columns = {name: column[index] for name, column in self.columns.items()}
        return Descriptors(self.settings, self.channels, columns)

    def __iter__(self) -> Iterator["Descriptors"]:
        return (self[i : i + 1] for i in range(len(self)))

    def __repr__(self) -> str:
        return f"Descriptors(images={len(self)}, channels={self.channels}, {self.settings})"

    def with_channels(self, channels: int) -> "Descriptors":
        """These descriptors, with grey counted as three equal channels if colour is asked for."""
        if channels == self.channels:
            return self
        if (self.channels, channels) != (1, 3) and len(self):
            raise _channel_error(self.channels, channels)
        picks = np.repeat([0, self.channels], channels)
        rows = np.concatenate([picks, 2 * self.channels + sub_triangle(2 * self.channels, picks)])
        columns = dict(self.columns)
        columns["gaussians"] = np.asarray(columns["gaussians"]).take(rows, axis=1)
        return Descriptors(self.settings, channels, columns, self.grid_shape)

    def radon_only(self) -> "Descriptors":
        """These descriptors without the local key."""
        columns = {name: column for name, column in self.columns.items() if name != "local"}
        settings = replace(self.settings, local=False)
        return Descriptors(settings, self.channels, columns, self.grid_shape)


def common_channels(counts: Iterable[int]) -> int:
    """The channel count in which images of these counts can be compared."""
    distinct = sorted(set(counts))
    for pair in pairwise(distinct):
        if pair != (1, 3):
            raise _channel_error(*pair)
    return distinct[-1]


def _channel_error(first: int, second: int) -> ValueError:
    return ValueError(
        f"Images with {first} and with {second} channels cannot be compared; only grey and RGB "
        "mix. Give all images the same channels."
    )


def concatenate(descriptors: Iterable[Descriptors]) -> Descriptors:
    """Join descriptors that were made with the same settings.

    Where grey meets colour, the grey images count as three equal channels.
    """
    parts = [descriptors] if isinstance(descriptors, Descriptors) else list(descriptors)
    if not parts or not all(isinstance(part, Descriptors) for part in parts):
        raise ValueError("concatenate needs one or more results of rrfd.describe.")
    settings = parts[0].settings
    for part in parts:
        settings.check_matches(part.settings)
    parts = [part for part in parts if len(part)] or parts[:1]
    if len(parts) == 1:
        return parts[0][:]
    channels, stop = common_channels(part.channels for part in parts), sum(map(len, parts))
    columns = {
        name: np.empty((stop, *column.shape[1:]), column.dtype)
        for name, column in parts[0][:0].with_channels(channels).columns.items()
    }
    while parts:  # parts that nobody else holds are freed as the result grows
        part = parts.pop().with_channels(channels)
        for name, column in columns.items():
            column[stop - len(part) : stop] = part.columns[name]
        stop -= len(part)
    return Descriptors(settings, channels, columns)
