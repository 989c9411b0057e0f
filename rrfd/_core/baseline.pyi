# avx2 and avx512 are the same module, compiled for other instruction sets.

from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]
_Singles = NDArray[np.float32]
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
POOL_SIDE: int
PATCH_SIDE: int
PHASORS: int
PER_POOL_LEVEL: int
POOL_VALUES: int
PHASOR_SUMS: int
BLOCK_ROWS: int
HIDDEN: int
MAX_CLASSES: int
FINEST_CELL: int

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
    def expose(self, offset: float, scale: float) -> None: ...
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
def value_count(channels: int) -> int: ...
def value_names(channels: int) -> tuple[str, ...]: ...
def sum_count(channels: int) -> int: ...
def pool_value_names() -> tuple[str, ...]: ...
def pooled_count() -> int: ...
def outline_count(channels: int) -> int: ...
def local_sums(
    batch: Batch,
    mixing: _Floats,
    sums: _Floats,
    ys: _Longs,
    xs: _Longs,
    outline: bool,
    pool_ys: _Longs | None = None,
    pool_xs: _Longs | None = None,
    signs: tuple[_Singles, _Singles] | None = None,
) -> None: ...
def thumbnails(batch: Batch, side: int) -> _Floats: ...
def box_sums(cells: _Floats, rows: _Longs, columns: _Longs) -> _Floats: ...
def log_vectors(
    sums: _Floats, picks: _Longs, factors: _Floats, shifts: _Floats, ridge: float
) -> NDArray[np.float32]: ...
def train_network(
    table: _Singles,
    truth: _Ints,
    batches: _Ints,
    noise: _Singles,
    first: _Singles,
    second: _Singles,
    rate: float,
    decay: float,
) -> None: ...
def feature_counts(channels: int, oriented: bool) -> tuple[int, int, int]: ...

@final
class Planes:
    def __new__(cls, rows: int, count: int, columns: int) -> Self: ...
    @property
    def rows(self) -> int: ...
    @property
    def count(self) -> int: ...
    @property
    def columns(self) -> int: ...

@final
class Grids:
    def __new__(
        cls, batch: Batch, mixing: _Floats, box: tuple[slice, ...], count: int, energies: bool
    ) -> Self: ...
    @property
    def sums(self) -> list[Planes]: ...
    def sum_cells(self, start: int, stop: int) -> None: ...
    def halve(self, grid: int, start: int, stop: int) -> None: ...

@final
class Surroundings:
    def __new__(cls, grids: Grids, oriented: bool) -> Self: ...
    def describe(self, sums: Planes, out: Planes, start: int, stop: int) -> None: ...
    def project(
        self,
        sums: Planes,
        weights: _Singles,
        coarser: Planes | None,
        out: Planes,
        start: int,
        stop: int,
    ) -> None: ...
    def sample(self, grids: list[Planes], ys: _Longs, xs: _Longs) -> _Singles: ...
    def classify(
        self,
        surroundings: Planes | None,
        first: _Singles,
        second: _Singles,
        bias: _Singles,
        top: int,
        left: int,
        out: Planes,
        start: int,
        stop: int,
    ) -> None: ...

def vote(
    votes: Planes, taps: _Singles, top: int, left: int, height: int, width: int, winners_only: bool
) -> NDArray[Any]: ...
def window_size(channels: int) -> int: ...
def sample_windows(grids: Grids, grid: int, ys: _Longs, xs: _Longs) -> _Singles: ...
def window_distances(
    grids: Grids, grid: int, whiteners: _Singles, start: int, stop: int
) -> _Singles: ...
def filter_planes(planes: _Singles, taps: _Singles, largest: bool) -> _Singles: ...
def enlarge(
    cells: _Singles, factor: int, top: int, left: int, height: int, width: int
) -> _Singles: ...
def measure_patches(batch: Batch, step: int) -> _Floats: ...
