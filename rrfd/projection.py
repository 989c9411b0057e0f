"""The Radon transform."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._core import kernels
from .errors import ImageError
from .images import Picture, kernel_ready, source
from .limits import MAX_MAGNITUDE, MIN_MAGNITUDE, check_result_size
from .threads import run, spans

Floats = NDArray[np.float64]

_STRIP_ROWS = 256
_TASK_STEPS = 1 << 22  # pixels times angles


class Fan(NamedTuple):
    """Parallel lines at several angles. Angle ``a`` has lines ``starts[a]:starts[a + 1]``."""

    cos: Floats
    sin: Floats
    starts: NDArray[np.int64]


def make_fan(degrees: Floats, height: int, width: int, lines: int | None = None) -> Fan:
    """``lines`` at each angle, or by default as many as cross the rectangle."""
    radians = np.radians(degrees % 360)
    cos, sin = np.cos(radians), np.sin(radians)
    cos[np.abs(cos) < 1e-15] = sin[np.abs(sin) < 1e-15] = 0
    starts = np.zeros(len(degrees) + 1, np.int64)
    starts[1:] = lines or np.ceil(width * np.abs(cos) + height * np.abs(sin) - 1e-6)
    return Fan(cos, sin, starts.cumsum())


def make_batch(pictures: list[Picture], centred: bool = True) -> "kernels.Batch":
    """Hand pictures of one shape to the kernels, once their values are known to be usable."""
    masks = [p.mask if p.mask is None else np.ascontiguousarray(p.mask) for p in pictures]
    batch = kernels.Batch([p.pixels for p in pictures], masks, centred)
    for picture, peak in zip(pictures, batch.peaks(), strict=True):
        if peak == np.inf:
            raise ImageError(
                f"{picture.name} holds NaN or infinity; fill those pixels, or leave them out "
                "with a mask, numpy.ma.masked_invalid or nodata."
            )
        if peak and not MIN_MAGNITUDE <= peak <= MAX_MAGNITUDE:
            raise ImageError(
                f"{picture.name} has values of size {peak:.3g}, outside the limits of "
                f"{MIN_MAGNITUDE:g} to {MAX_MAGNITUDE:g}; rescale it, or mask a fill value."
            )
    return batch


def integrate(batch: "kernels.Batch", fan: Fan, n_jobs: int | None) -> Floats:
    """Line integrals of the batch's centred images: (images, channels, lines)."""
    angles = len(fan.cos)
    if batch.height * batch.width * angles <= _TASK_STEPS:
        return kernels.project(batch, *fan, 0, batch.height)
    # Each task converts its strip anew, so it takes enough angles to make that worthwhile.
    group = max(48, _TASK_STEPS // (_STRIP_ROWS * batch.width))
    tasks = [(a, rows) for a in spans(angles, group) for rows in spans(batch.height, _STRIP_ROWS)]

    def work(task: tuple[slice, slice]) -> Floats:
        some, rows = task
        starts = fan.starts[some.start : some.stop + 1] - fan.starts[some.start]
        return kernels.project(batch, fan.cos[some], fan.sin[some], starts, rows.start, rows.stop)

    total = np.zeros((batch.count, batch.channels, fan.starts[-1]))
    for (some, _), part in zip(tasks, run(work, tasks, n_jobs), strict=True):
        total[..., fan.starts[some.start] : fan.starts[some.stop]] += part
    return total


def radon(image: Any, angles: ArrayLike | None = None, n_jobs: int | None = None) -> Floats:
    """Compute an image's sinogram by Joseph's rule.

    Parameters
    ----------
    image : array, path or Pillow image
        Masked or transparent pixels count as zero.
    angles : array of float, optional
        Directions of the lines' normals in degrees, anticlockwise from the x axis.
        By default 0, 1, ..., 179.
    n_jobs : int, optional
        Threads to use; all cores by default.

    Returns
    -------
    ndarray of shape (offsets, angles) or (offsets, angles, channels)
        The offsets are one pixel apart and centred on the image. Their number is the least that
        covers the diagonal and has the parity of the width.

    Examples
    --------
    >>> radon(np.ones((8, 8)), [0])[:, 0]
    array([0., 0., 8., 8., 8., 8., 8., 8., 8., 8., 0., 0.])
    """
    degrees = np.atleast_1d(np.arange(180.0) if angles is None else np.asarray(angles, float))
    if degrees.ndim != 1 or not np.isfinite(degrees).all():
        raise ValueError("angles must be a flat sequence of finite numbers, in degrees.")
    opened = source(image)
    pixels, mask, depth = opened.open_whole()
    height, width, channels = pixels.shape
    offsets = int(np.ceil(np.hypot(height, width)))
    offsets += (offsets - width) % 2
    check_result_size(8 * offsets * len(degrees) * channels, "The sinogram", "use fewer angles")
    fan = make_fan(degrees, height, width, offsets)
    picture = Picture(kernel_ready(pixels), mask, opened.name, depth)
    sums = integrate(make_batch([picture], centred=False), fan, n_jobs)
    sinogram = sums.reshape(channels, len(degrees), offsets).T
    return sinogram if channels > 1 or np.ndim(image) == 3 else sinogram[..., 0]
