"""The Radon transform."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core import kernels
from .._io.batches import make_batch
from .._io.raster import Raster
from .._io.sources import source
from .._utils.limits import check_result_size
from .._utils.threads import check_n_jobs, run, spans
from .._utils.types import Floats

_STRIP_ROWS = 256
_TASK_STEPS = 1 << 22  # pixels times angles


class Fan(NamedTuple):
    """Parallel lines at several angles. Angle ``a`` has lines ``starts[a]:starts[a + 1]``."""

    cos: Floats
    sin: Floats
    starts: NDArray[np.int64]


def make_fan(degrees: Floats, height: int, width: int, lines: int | None = None) -> Fan:
    """A fan of ``lines`` lines at each angle, or by default as many as cross the rectangle."""
    radians = np.radians(degrees % 360)
    cos, sin = np.cos(radians), np.sin(radians)
    cos[np.abs(cos) < 1e-15] = sin[np.abs(sin) < 1e-15] = 0
    starts = np.zeros(len(degrees) + 1, np.int64)
    starts[1:] = lines or np.ceil(width * np.abs(cos) + height * np.abs(sin) - 1e-6)
    return Fan(cos, sin, starts.cumsum())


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
    """Compute an image's sinogram: its integrals along parallel lines, at each angle.

    With the origin at the image's centre and y up, the line (α, s) holds the points for which::

        x cos α + y sin α = s

    Its integral follows Joseph's rule [1]_: interpolate between the two nearest pixels of each
    row, add up, and divide by ``|cos α|``. Lines nearer to the horizontal go by columns instead.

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

    References
    ----------
    .. [1] P. M. Joseph, "An Improved Algorithm for Reprojecting Rays through Pixel Images", IEEE
       Transactions on Medical Imaging 1(3), 1982.

    Examples
    --------
    >>> radon(np.ones((8, 8)), [0])[:, 0]
    array([0., 0., 8., 8., 8., 8., 8., 8., 8., 8., 0., 0.])
    """
    degrees = np.atleast_1d(np.arange(180.0) if angles is None else np.asarray(angles, float))
    if degrees.ndim != 1 or not np.isfinite(degrees).all():
        raise ValueError("angles must be a flat sequence of finite numbers, in degrees.")
    check_n_jobs(n_jobs)
    given = source(image)
    pixels, mask, _ = given.load()  # all of it is needed at once, so a scene's limits are too wide
    raster = Raster.open(source(pixels, mask, name=given.name))
    height, width, channels = raster.shape
    offsets = int(np.ceil(np.hypot(height, width)))
    offsets += (offsets - width) % 2
    check_result_size(8 * offsets * len(degrees) * channels, "The sinogram", "use fewer angles")
    fan = make_fan(degrees, height, width, offsets)
    picture = raster.read(np.s_[0:height, 0:width])
    sums = integrate(make_batch([picture], centred=False), fan, n_jobs)
    sinogram = sums.reshape(channels, len(degrees), offsets).T
    return sinogram if channels > 1 or np.ndim(image) == 3 else sinogram[..., 0]
