"""Keeping a wild pixel, such as a fill value, from spoiling the sums of cells far from it.

The kernels centre and scale a whole tile before they work in float32. One huge value can drag the
centre away from all other pixels, or scale them down to nothing.
"""

from dataclasses import replace

import numpy as np

from .._core import kernels
from .._features.local import Key, cell_sums, plane_centres
from .._io.batches import make_batch
from .._io.downscaling import block_means
from .._io.raster import Raster
from .._io.sources import Picture
from .._utils.limits import MAX_MAGNITUDE
from .._utils.packing import triangle_index
from .._utils.types import Box, Cuts, Floats

_MAX_FILL_VALUES = 16
_MAX_OFFSET = 64  # of the centre, in spreads; float32 then keeps variances to a part in 1,000
_MAX_RANGE = 2.0**24  # of the peak over the spread; the kernels cube differences in float32
_SAMPLE_SPACING = 11


def read_within_limits(raster: Raster, box: Box) -> Picture:
    """Read a box, with any fill values past the limit on magnitude brought under it."""
    picture = raster.read(box)
    if picture.pixels.itemsize < 8 or np.abs(picture.pixels).max() <= MAX_MAGNITUDE:
        return picture
    # Averaging blocks can overflow, so start again from the image's own pixels.
    factor = raster.downscale
    own = tuple(slice(side.start * factor, side.stop * factor) for side in box)
    pixels, mask = replace(raster, downscale=1).read(own)[:2]
    huge = np.isfinite(pixels) & (np.abs(pixels) > MAX_MAGNITUDE)
    if mask is not None:
        huge &= mask[..., None]
    if not huge.any() or (huge.mean() > 0.5 and len(np.unique(pixels[huge])) > _MAX_FILL_VALUES):
        return picture  # if the image itself is out of scale, make_batch will say so
    capped = np.where(huge, np.copysign(MAX_MAGNITUDE / 2, pixels), pixels)
    return picture._replace(pixels=block_means(capped, mask, factor)[0])


def guarded_cell_sums(
    picture: Picture, ys: Cuts, xs: Cuts, key: Key, n_jobs: int | None
) -> tuple[Floats, Floats]:
    """The sums of the cells between the cuts, and their centres.

    Each cell is accurate if the pixels within the filters' reach of it are sound.
    """
    batch = make_batch([picture])
    if scale := _scale_if_upset(picture, batch):
        centre, spread = scale
        sums = _sums_by_magnitude(picture, centre, spread, ys, xs, key, n_jobs)
        batch = kernels.Batch([centre[None, None]], [None])  # one pixel is its own centre
    else:
        sums = cell_sums(batch, ys, xs, key, n_jobs)
    if key != "outline":
        _floor_variances(sums, batch.channels)
    return sums, plane_centres(batch)[0]


def _scale_if_upset(picture: Picture, batch: "kernels.Batch") -> tuple[Floats, float] | None:
    """The picture's typical centre and spread, if wild pixels have upset the batch's own."""
    if picture.pixels.itemsize == 1:
        return None
    centre, spreads = _typical_values(picture)
    off_centre = np.abs(batch.centres()[0] - centre) > _MAX_OFFSET * spreads
    upset = off_centre.any() or batch.peaks()[0] > _MAX_RANGE * spreads.max()
    return (centre, spreads.max()) if upset else None


def _typical_values(picture: Picture) -> tuple[Floats, Floats]:
    """Each channel's median and spread where it varies, as a fill may cover most of a tile."""
    here = np.s_[:-2:_SAMPLE_SPACING, :-2:_SAMPLE_SPACING]
    beside = np.s_[2::_SAMPLE_SPACING, 2::_SAMPLE_SPACING]
    channels, mask = picture.pixels.shape[2], picture.mask
    inside = ... if mask is None else mask[here] & mask[beside]
    first, second = (
        picture.pixels[at][inside].reshape(-1, channels).T.astype(np.float64)
        for at in (here, beside)
    )
    centre, spreads = np.zeros((2, channels))
    for channel, (values, changes) in enumerate(zip(first, np.abs(first - second), strict=True)):
        varies = changes > 0
        if varies.any():
            centre[channel] = np.median(values[varies])
            deviations = np.abs(values[varies] - centre[channel])
            spreads[channel] = np.median(np.maximum(deviations, changes[varies]))
        elif values.size:
            centre[channel] = values[np.abs(values).argmin()]
    return centre, spreads


def _sums_by_magnitude(
    picture: Picture,
    centre: Floats,
    spread: float,
    ys: Cuts,
    xs: Cuts,
    key: Key,
    n_jobs: int | None,
) -> Floats:
    """Sum the cells about this centre; then the faint ones again, with large pixels clipped."""
    pixels, mask = picture.pixels - centre, picture.mask
    if mask is not None:
        pixels[~mask] = 0
    sizes = np.abs(pixels).max(axis=2)
    peaks = np.maximum.reduceat(sizes[: ys[-1], : xs[-1]], ys[:-1], axis=0)
    peaks = np.maximum.reduceat(peaks, xs[:-1], axis=1)

    def summed() -> Floats:
        return cell_sums(kernels.Batch([pixels], [mask], centred=False), ys, xs, key, n_jobs)

    sums, peak = summed(), sizes.max()
    while (limit := peak / _MAX_RANGE) > spread and (faint := peaks <= limit).any():
        peak = sizes.max(where=sizes <= limit, initial=0)
        np.clip(pixels, -peak, peak, out=pixels)
        np.copyto(sums, summed(), where=faint[..., None])
    return sums


def _floor_variances(sums: Floats, channels: int) -> None:
    """Give a flat cell a trace of the contrast that the filters carry into it.

    Vectors divide the one by the other, and would overflow.
    """
    names = kernels.value_names(channels)
    squares = kernels.DIRECTIONS + triangle_index(len(names)).diagonal()
    pixels, intensity, slope, saddle = (
        sums[..., squares[names.index(name)]] for name in ("one", "intensity", "slope3", "saddle3")
    )
    np.maximum(intensity, 1e-10 * (slope + saddle) ** 2 / np.maximum(pixels, 1), out=intensity)
