"""The tags that place a GeoTIFF on the Earth, which its map takes over."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._utils.types import Floats
from .decoded import turned

if TYPE_CHECKING:
    from tifffile import TiffPage

Tag = tuple[int, str, int, Any]  # code, type, count and value, as tifffile writes them

_SCALE, _TIE_POINTS, _MATRIX, _RPC = 33550, 33922, 34264, 50844
_KEYS, _KEY_NUMBERS, _KEY_TEXT = 34735, 34736, 34737
_PIXEL_IS_POINT = [1025, 0, 1, 2]  # the key that counts from a pixel's middle, not its corner


def geo_tags(page: TiffPage, orientation: Any) -> tuple[Tag, ...]:
    """The page's georeferencing, for its upright picture. The file must be open."""
    numbers = {
        code: np.ravel(page.tags[code].value)
        for code in (_SCALE, _TIE_POINTS, _MATRIX, _RPC, _KEYS, _KEY_NUMBERS)
        if code in page.tags
    }
    if numbers and orientation in range(2, 9):
        _turn(numbers, page, orientation)
    tags: list[Tag] = [
        (code, "H" if code == _KEYS else "d", len(values), values.tolist())
        for code, values in numbers.items()
    ]
    if (text := page.tags.get(_KEY_TEXT)) is not None:
        # The keys point into these bytes, which tifffile would decode and strip.
        page.parent.filehandle.seek(text.valueoffset)
        tags.append((_KEY_TEXT, "s", 0, page.parent.filehandle.read(text.count)))
    return tuple(tags)


def _turn(numbers: dict[int, Any], page: TiffPage, orientation: int) -> None:
    """Make tags that speak of the stored rows and columns speak of the upright ones."""
    is_point = _PIXEL_IS_POINT in np.reshape(numbers.get(_KEYS, ()), (-1, 4)).tolist()
    to_stored = _to_stored(page.imagewidth - is_point, page.imagelength - is_point, orientation)
    numbers.pop(_RPC, None)  # a camera's polynomials hold only for the stored pixels
    if _SCALE in numbers and _TIE_POINTS in numbers:
        matrix, tie = np.diag([*numbers.pop(_SCALE)[:2] * (1, -1), 0, 1]), numbers.pop(_TIE_POINTS)
        matrix[:3, 3] = tie[3:6] - matrix[:3, :3] @ tie[:3]
        numbers[_MATRIX] = matrix
    if _MATRIX in numbers:
        numbers[_MATRIX] = (numbers[_MATRIX].reshape(4, 4) @ to_stored).ravel()
    elif _TIE_POINTS in numbers:
        ties = numbers[_TIE_POINTS].reshape(-1, 6).astype(float)
        ties[:, :2] = (ties[:, :2] - to_stored[:2, 3]) @ to_stored[:2, :2]
        numbers[_TIE_POINTS] = ties.ravel()


def _to_stored(width: int, height: int, orientation: int) -> Floats:
    """The 4 × 4 matrix from upright (column, row, 0, 1) to stored."""
    corners = turned(np.array([[(0, 0), (width, 0)], [(0, height), (width, height)]]), orientation)
    matrix = np.eye(4)
    matrix[:2, :2] = np.sign([corners[0, 1] - corners[0, 0], corners[1, 0] - corners[0, 0]]).T
    matrix[:2, 3] = corners[0, 0]
    return matrix
