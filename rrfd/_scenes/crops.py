"""What a window's descriptor takes from its own pixels, at once or when it is first needed."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._features.describing import describe_pictures
from .._features.descriptors import Descriptors, as_rows, empty_columns
from .._features.recipes import Recipe
from .._features.settings import Settings
from .._io.sources import Picture, source
from .._utils.blas import single_threaded_blas
from .._utils.errors import ImageError
from .._utils.threads import run_all, spans
from .._utils.types import Codes, Mask

_TASK_PIXELS = 1 << 19

Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Crops:
    """Square windows of some pictures. A row of ``places`` has a picture's number and a corner."""

    pictures: list[Picture]
    places: Codes
    side: int

    def describe(self, out: Columns, rows: Codes, settings: Settings, n_jobs: int | None) -> None:
        """Write the windows' columns into these rows. Those that are blank are left as they are."""

        def work(some: slice) -> None:
            crops = list(map(self._crop, self.places[some].tolist()))
            if pictures := [crop for crop in crops if crop]:
                usable = rows[some][[crop is not None for crop in crops]]
                for name, column in describe_pictures(pictures, settings, n_jobs).columns.items():
                    if column.size:
                        out[name][usable] = column

        size = max(1, min(256, _TASK_PIXELS // self.side**2))
        with single_threaded_blas():
            run_all(work, spans(len(rows), size), n_jobs)

    def _crop(self, place: list[int]) -> Picture | None:
        number, top, left = place
        pixels, mask, name, depth = self.pictures[number]
        box = np.s_[top : top + self.side, left : left + self.side]
        if mask is None or mask[box].all():
            return Picture(pixels[box], None, name, depth)
        try:
            return source(pixels[box], mask[box], name=name).open()
        except ImageError:  # too little of the window is inside
            return None


class DeferredDescriptors(Descriptors):
    """Overlapping windows, whose Radon keys and swatches wait until something asks for them.

    Vectors need neither, and they take more time than all the rest, and more memory than the
    pixels. ``ready`` has the other columns.
    """

    def __init__(
        self, settings: Settings, ready: Descriptors, crops: Crops, n_jobs: int | None
    ) -> None:
        self.settings, self.channels, self.grid_shape = settings, ready.channels, ready.grid_shape
        self._ready, self._crops, self._n_jobs = ready, crops, n_jobs

    @cached_property
    def columns(self) -> Columns:  # type: ignore[override]
        recipe = self.settings.recipe.without("local", *self._ready.settings.recipe.statistics)
        settings = replace(self.settings, recipe=recipe)
        missing = empty_columns(settings, self.channels, (len(self),))
        self._crops.describe(missing, np.arange(len(self)), settings, self._n_jobs)
        ready = self._ready.columns  # whose sampled key, being a window's, has every pixel
        return ready | missing | {"depths": ready["depths"], "local": ready["sampled"]}

    @property
    def _depth(self) -> int:
        return self._ready._depth

    def __len__(self) -> int:
        return len(self._ready)

    def __getitem__(self, index: Any) -> Descriptors:
        if "columns" in vars(self):
            return super().__getitem__(index)
        crops = replace(self._crops, places=self._crops.places[as_rows(index)])
        return DeferredDescriptors(self.settings, self._ready[index], crops, self._n_jobs)

    def __reduce__(self) -> tuple[Any, ...]:
        return Descriptors, (self.settings, self.channels, self.columns, self.grid_shape)

    def _blank(self) -> Mask:
        return self._ready._blank()

    def _for(self, recipe: Recipe) -> Descriptors:
        ready = self._ready.settings.recipe.covers(recipe)
        return self._ready._for(recipe) if ready else super()._for(recipe)
