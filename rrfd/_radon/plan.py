"""Plans: all that depends on an image's shape or mask alone, worked out once and cached."""

import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from .._core import kernels
from .._io.sources import Picture
from .._utils.errors import ImageError
from .._utils.limits import MAX_KEYS_TIMES_LINES, MAX_PAIRS
from .._utils.threads import in_forked_child, run, spans
from .._utils.types import Floats
from .projection import Fan, integrate, make_fan
from .settings import RadonSettings
from .symmetry import Block, all_blocks, angle_maps, line_maps, symmetric_blocks

CACHE_BYTES = 64 << 20
_KEPT_PAGE_BYTES = 32 << 20  # pages past this are listed anew each time they are needed
_PAGE_PAIRS = 1 << 22
_TOLERANCE = 1e-9


class Plan:
    """The Radon pixels of one shape or mask, and the key of each of their pairs.

    A ``symmetric`` plan lists only the pairs that the rectangle's symmetries do not repeat. It is
    used with the image's flipped and turned copies, which fill the lanes when other images do not.

    Attributes
    ----------
    kept
        Which of the fan's lines meet the mask. Everything below counts only those.
    lengths
        Each line's integral of an image of ones.
    segments
        Each line's offset, and the middle and half length of its part within the hull.
    symmetries
        Where each symmetry in use sends each line: (symmetries, lines).
    orbit, members
        Each line's orbit, and each orbit's lines. The symmetries map an orbit onto itself.
    counts, weights
        The pairs in each key, and the weight of each orbit's members in it: (keys, orbits).
    """

    def __init__(
        self, picture: Picture, settings: RadonSettings, symmetric: bool, n_jobs: int | None = 1
    ) -> None:
        height, width = picture.pixels.shape[:2]
        self.levels = settings.levels
        self.fan = make_fan(
            np.arange(settings.angles, dtype=np.float64) * settings.angle_step, height, width
        )
        _check_size(picture, settings, int(self.fan.starts[-1]))
        segments = kernels.clip_lines(_hull(picture), *self.fan)
        self.lengths = _line_lengths(picture, self.fan, n_jobs)
        starts = self.fan.starts.tolist()
        self.kept: slice | NDArray[np.intp] = slice(None)
        if picture.mask is None:
            maps = angle_maps(settings.angles, height == width)
            self.symmetries = line_maps(starts, maps)
        else:
            self.kept = np.flatnonzero((segments[2] > _TOLERANCE) & (self.lengths >= _TOLERANCE))
            segments, self.lengths = segments[:, self.kept], self.lengths[self.kept]
            starts = np.searchsorted(self.kept, starts).tolist()
            self.symmetries = np.arange(starts[-1], dtype=np.int32)[None]
        self.segments = np.ones((3, starts[-1] + kernels.PADDING))
        self.segments[:, : starts[-1]] = segments

        # Orbits are numbered in the order of their first lines.
        least = self.symmetries.min(axis=0)
        is_first = least == self.symmetries[0]
        self.orbit = (np.cumsum(is_first, dtype=np.int32) - 1)[least]
        orbits = np.count_nonzero(is_first)
        # Each orbit's lines, once for every symmetry, padded for the lanes.
        padded = orbits + -orbits % kernels.PADDING
        self.members = np.zeros((len(self.symmetries), padded), np.int32)
        self.members[:, :orbits] = self.symmetries[:, is_first]
        if not symmetric:
            self.symmetries = self.symmetries[:1]
        blocks = symmetric_blocks(starts, maps) if symmetric else all_blocks(starts)
        self._page_blocks = list(_paginate(blocks))
        self._pages: list[kernels.Page] = []
        self._count_pairs(settings.keys, n_jobs)

    def _count_pairs(self, keys: int, n_jobs: int | None) -> None:
        """List every page once to set ``weights`` and ``counts``, keeping the pages that fit."""
        tally = np.zeros((keys, len(self.orbit) + 1), np.int32)
        listed = 0
        for page in run(self._list_page, range(self.page_count), n_jobs):
            page.tally(tally)
            listed += page.nbytes
            if listed <= _KEPT_PAGE_BYTES:
                self._pages.append(page)
        copies = len(self.symmetries)
        share = copies / (kernels.WHOLE * len(self.members))
        self.weights, ends = kernels.line_weights(tally, self.orbit, self.members.shape[1], share)
        self.counts = ends * copies // (2 * kernels.WHOLE)
        arrays = (
            self.weights,
            self.segments,
            self.symmetries,
            self.lengths,
            self.orbit,
            self.members,
        )
        self.nbytes = sum(part.nbytes for part in (*arrays, *self._pages, *self._page_blocks))

    @property
    def page_count(self) -> int:
        return len(self._page_blocks)

    def page(self, index: int) -> "kernels.Page":
        """A page of runs: a kept one, or else listed anew."""
        return self._pages[index] if index < len(self._pages) else self._list_page(index)

    def _list_page(self, index: int) -> "kernels.Page":
        blocks = self._page_blocks[index]
        return kernels.Page(blocks, self.segments, self.fan.cos, self.fan.sin, self.levels)


def _check_size(picture: Picture, settings: RadonSettings, lines: int) -> None:
    height, width = picture.pixels.shape[:2]
    start = f"{picture.name} is {height} × {width} pixels: at angle_step={settings.angle_step:g}"
    if (pairs := lines * (lines - 1) // 2) > MAX_PAIRS:
        raise ImageError(
            f"{start} that makes {pairs:.2g} pairs of lines, past the limit of {MAX_PAIRS:.2g}; "
            "raise angle_step, or use downscale or a smaller image."
        )
    if settings.keys * lines > MAX_KEYS_TIMES_LINES:
        raise ImageError(
            f"{start} and bin_size={settings.bin_size:g} that makes {lines} lines in each of "
            f"{settings.keys} keys, past the limit of {MAX_KEYS_TIMES_LINES:.2g} in all; "
            "raise bin_size or angle_step."
        )


def _hull(picture: Picture) -> Floats:
    """The corners (x, y) of the mask's convex hull or of the image, from the image's centre."""
    if picture.mask is not None:
        return kernels.mask_hull(picture.mask.view(np.uint8))
    y, x = picture.pixels.shape[0] / 2, picture.pixels.shape[1] / 2
    return np.array([[-x, y], [-x, -y], [x, -y], [x, y]])


def _line_lengths(picture: Picture, fan: Fan, n_jobs: int | None) -> Floats:
    """Integrals of an image that is one inside the mask."""
    height, width = picture.pixels.shape[:2]
    ones = np.ndarray((height, width, 1), np.uint8, b"\1" * width, strides=(0, 1, 1))
    mask = None if picture.mask is None else picture.mask.view(np.uint8)
    lengths: Floats = integrate(kernels.Batch([ones], [mask], False), fan, n_jobs)[0, 0]
    return lengths


def _paginate(blocks: Iterable[Block]) -> Iterator[NDArray[np.int64]]:
    """Group blocks into pages of bounded work, splitting the large ones."""
    page: list[int] = []
    pairs = 0
    for block in sorted(blocks, key=attrgetter("weight")):
        rows, widest = block.first_stop - block.first_start, block.second_stop - block.second_start
        if rows <= 0 or widest <= 0:
            continue
        most = _PAGE_PAIRS // widest or 1
        for part in [block] if rows <= most else map(block.rows, spans(rows, most)):
            size = (part.first_stop - part.first_start) * widest
            if page and pairs + size > _PAGE_PAIRS:
                yield np.array(page, np.int64).reshape(-1, len(Block._fields))
                page, pairs = [], 0
            page += part
            pairs += size
    yield np.array(page, np.int64).reshape(-1, len(Block._fields))


class _Cache:
    """The most recently used plans, up to ``CACHE_BYTES``. A mask's plan is never cached."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.lock = threading.Lock()
        self.plans: OrderedDict[tuple[object, ...], Plan] = OrderedDict()
        self.nbytes = 0

    def get(
        self, picture: Picture, settings: RadonSettings, symmetric: bool, n_jobs: int | None
    ) -> Plan:
        if picture.mask is not None:
            return Plan(picture, settings, False, n_jobs)
        key = (picture.pixels.shape[:2], settings.angle_step, settings.bin_size, symmetric)
        with self.lock:
            if key in self.plans:
                self.plans.move_to_end(key)
                return self.plans[key]
        # Built outside the lock: two threads may build the same plan, but none waits.
        plan = Plan(picture, settings, symmetric, n_jobs)
        with self.lock:
            if key not in self.plans and plan.nbytes <= CACHE_BYTES:
                self.plans[key] = plan
                self.nbytes += plan.nbytes
            while self.nbytes > CACHE_BYTES:
                self.nbytes -= self.plans.popitem(last=False)[1].nbytes
        return plan


plans = _Cache()
in_forked_child(plans.clear)
