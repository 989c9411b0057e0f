"""The most that a page holds. Together these keep it under 10 MB.

A picture grows by a third as text, and a character of a name takes at most 5 bytes.
"""

from typing import NamedTuple


class Size(NamedTuple):
    """A picture's longer side in pixels, and its JPEG's bytes."""

    side: int
    bytes: int


THUMBNAIL = Size(224, 24_000)
PANEL = Size(560, 80_000)
SCENE = Size(1600, 2_000_000)  # two of them: 5.4 MB

CASES = 40  # of 5 thumbnails: 6.4 MB
CONFLICTS = 24  # of 2 thumbnails, on a page with the cases: 1.6 MB
PARTS = 36  # of 2 panels: 7.7 MB
MAPS = 8  # of 4 panels: 3.5 MB

NAME_LENGTH = 90
TABLE_ROWS = 500
MATRIX_CLASSES = 30
CONFUSIONS = 10
SETTINGS = 50
