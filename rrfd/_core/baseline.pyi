# avx2 and avx512 are the same module, compiled for other instruction sets.

from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]
_Ints = NDArray[np.int32]
_Longs = NDArray[np.int64]

FLOAT_LANES: int
DOUBLE_LANES: int
PADDING: int
MAX_CHANNELS: int
WHOLE: int
ILLUMINATIONS: tuple[str, ...]
SUMMARY_LENGTH: int
LEVELS: int
HALO: int
PER_LEVEL: int
GREY_VALUES: int
DIRECTIONS: int
SKETCH_SIDE: int
POOL_SIDE: int
PHASORS: int
PER_POOL_LEVEL: int
POOL_VALUES: int
PHASOR_SUMS: int

def supported() -> list[str]: ...

@final
class Batch:
    def __new__(cls, pixels: list[Any], masks: list[Any], centred: bool = True) -> Self: ...
    @property
    def count(self) -> int: ...
    @property
    def height(self) -> int: ...
    @property
    def width(self) -> int: ...
    @property
    def channels(self) -> int: ...
    def peaks(self) -> list[float]: ...
    def centres(self) -> _Floats: ...

def project(
    batch: Batch, cos: _Floats, sin: _Floats, starts: _Longs, top: int, bottom: int
) -> _Floats: ...
def mask_hull(mask: NDArray[np.uint8]) -> _Floats: ...
def clip_lines(hull: _Floats, cos: _Floats, sin: _Floats, starts: _Longs) -> _Floats: ...

@final
class Page:
    def __new__(
        cls, blocks: _Longs, segments: _Floats, cos: _Floats, sin: _Floats, levels: int
    ) -> Self: ...
    @property
    def nbytes(self) -> int: ...
    def runs_of(self, key: int) -> _Longs: ...
    def tally(self, changes: _Ints) -> None: ...

def line_weights(
    changes: _Ints, orbit: _Ints, orbits: int, share: float
) -> tuple[_Floats, _Longs]: ...

@final
class RadonPixels:
    def __new__(cls, pixels: _Floats, symmetries: _Ints, precise: bool) -> Self: ...
    def sum_page(self, page: Page, trios: _Ints) -> _Floats: ...
    def gaussians(
        self, pair_sums: _Floats, weights: _Floats, members: _Ints, counts: _Longs
    ) -> _Floats: ...

def term_layout(size: int, keys: int, illumination: int) -> dict[str, int]: ...
def prepare(
    moments: _Floats,
    counts: _Longs,
    size: int,
    illumination: int,
    terms: _Floats,
    summaries: _Floats,
) -> None: ...
def solve(
    x: _Floats,
    x_summaries: _Floats,
    y: _Floats,
    y_summaries: _Floats,
    products: _Floats,
    size: int,
    keys: int,
    illumination: int,
    above_diagonal: bool,
) -> _Floats: ...
def value_names(channels: int) -> tuple[str, ...]: ...
def sum_count(channels: int) -> int: ...
def pool_value_names() -> tuple[str, ...]: ...
def pooled_count() -> int: ...
def local_sums(
    batch: Batch,
    mixing: _Floats,
    ys: _Longs,
    xs: _Longs,
    pool_ys: _Longs | None = None,
    pool_xs: _Longs | None = None,
) -> _Floats: ...
def sketches(batch: Batch) -> NDArray[np.uint16]: ...
def box_sums(cells: _Floats, rows: _Longs, columns: _Longs) -> _Floats: ...
def log_vectors(
    sums: _Floats, picks: _Longs, factors: _Floats, shifts: _Floats, ridge: float
) -> NDArray[np.float32]: ...
