"""What a map's numbers stand for, and the number that stands for no class."""

import colorsys
from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

_FILE_DTYPES = [np.dtype(name) for name in ("u1", "u2", "i2", "u4", "i4", "i8")]
_BLANKS: dict[str, list[Any]] = {"f": [np.nan], "U": [""], "T": [""], "S": [b""], "O": [None]}
_GOLDEN_TURN = 0.381966  # hues this far apart never repeat, and the first few differ most


class Legend(NamedTuple):
    """The dtype of a map file, what it holds outside the mask, and each class number's name."""

    dtype: np.dtype[Any]
    nodata: Any
    names: dict[int, str]

    @classmethod
    def of_classes(cls, numbers: Iterable[Any], names: Iterable[Any]) -> Self:
        """The narrowest that holds these class numbers, with one to spare."""
        named = dict(zip(map(int, numbers), map(str, names), strict=True))
        least, most = min(named), max(named)
        for dtype in _FILE_DTYPES:
            limits = np.iinfo(dtype)
            if limits.min <= least and most <= limits.max and len(named) < 1 << limits.bits:
                return cls(dtype, outside_value(dtype, named), named)
        raise ValueError(f"The class numbers run from {least} to {most}; they must fit in int64.")

    @classmethod
    def of_scores(cls) -> Self:
        return cls(np.dtype(np.float32), np.nan, {})

    def colour_table(self) -> NDArray[np.uint16] | None:
        """TIFF's (3, numbers) table, if the dtype can have one."""
        if self.dtype.kind != "u" or self.dtype.itemsize > 2:
            return None
        table = np.zeros((3, 1 << 8 * self.dtype.itemsize), np.uint16)
        for k, number in enumerate(self.names):
            colour = colorsys.hsv_to_rgb((0.58 + k * _GOLDEN_TURN) % 1, 0.7, 0.95 - k // 5 % 3 / 4)
            table[:, number] = 257 * np.rint(255 * np.array(colour))
        return table


def outside_value(dtype: np.dtype[Any], classes: Iterable[Any]) -> Any:
    """What an array with no mask holds outside it. That is never one of ``classes``."""
    taken = set(classes)
    choices: Iterable[Any] = _BLANKS.get(dtype.kind, [])
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        choices = chain([-1] if limits.min else [], range(limits.max, limits.min - 1, -1))
    for value in choices:
        if value not in taken:
            return value
    raise ValueError(
        f"out has dtype {dtype}, which leaves no value for the pixels outside the mask; give a "
        "masked array, or a wider dtype."
    )
