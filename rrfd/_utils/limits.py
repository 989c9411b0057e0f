"""The stated limits. Input past one is refused before anything is allocated for it."""

from .._core import kernels

MIN_SIDE = 8
MAX_SIDE = 1 << 17
MAX_PIXELS = 1 << 30
# Of a scene, which is read a tile at a time.
MAX_SCENE_SIDE = 1 << 20
MAX_SCENE_PIXELS = 1 << 36
MAX_SEGMENT_BYTES = 1 << 28  # a TIFF with a larger tile or strip has the limits of a whole image
MAX_CHANNELS = kernels.MAX_CHANNELS
# Fourth powers of the ratio of two images' scales must fit in float64.
MIN_MAGNITUDE = 1e-50
MAX_MAGNITUDE = 1e50

MAX_ANGLES = 720
MAX_LEVELS = 100  # bins of each invariant
MAX_PAIRS = 1 << 36
MAX_KEYS_TIMES_LINES = 1 << 26
MAX_RESULT_BYTES = 1 << 34

MAX_TABLE_BYTES = 1 << 28
MAX_TABLE_LINES = 1 << 20  # as many rows as a spreadsheet holds
MAX_LABEL_LENGTH = 255  # an array of labels gives each the room of the longest


def check_result_size(size: float, what: str, fix: str) -> None:
    """Refuse a result of more than ``MAX_RESULT_BYTES``."""
    if size > MAX_RESULT_BYTES:
        raise ValueError(
            f"{what} would take {size / 2**30:,.1f} GiB, past the limit of "
            f"{MAX_RESULT_BYTES >> 30} GiB; {fix}."
        )
