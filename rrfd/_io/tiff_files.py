"""What a TIFF's samples mean: grey, colour or bands, and which pixels hold data."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from .._utils.types import Mask
from .decoded import (
    ORIENTATION_TAG,
    Decoded,
    grey_if_neutral,
    opaque,
    rgb_from_cmyk,
    upright,
)
from .masks import has_data, intersect, marked_inside
from .pillow_files import exif_orientation, pillow_samples
from .tiff_pages import picture_and_mask
from .tiff_samples import (
    NODATA_TAG,
    check_page,
    needs_rendering,
    rendered,
    sample_bits,
    stored_samples,
    tagged_nodata,
)

if TYPE_CHECKING:
    from PIL.Image import Image
    from tifffile import TiffPage

KEPT_TAGS = "rrfd_tiff_tags"  # the key in the info of our copies of Pillow images

_MAP_BYTES = 1 << 26  # an uncompressed TIFF above this size is mapped, not read
_BITS_TAG = 258
_FLOAT32_END = 3.4028e38


def read_tiff(file: BinaryIO, file_bytes: int, name: str) -> Decoded:
    from tifffile import TiffFile

    with TiffFile(file) as tiff:
        page, mask = picture_and_mask(tiff, name)
        pixels, visible, white = _read_page(page, file, file_bytes, name)
        if mask is not None:
            marks = _read_page(mask, file, file_bytes, name)[0]
            visible = intersect(visible, marked_inside(marks))
        return upright(pixels, visible, page.tags.valueof(ORIENTATION_TAG), white)


def loaded_tags(image: Image) -> dict[int, Any]:
    """The tags that Pillow ignores in a TIFF, from the image or from its ``info``."""
    tags = getattr(image, "tag_v2", None) or image.info.get(KEPT_TAGS, {})
    return {tag: tags.get(tag) for tag in (NODATA_TAG, _BITS_TAG)}


def from_loaded_tiff(image: Image, name: str) -> Decoded:
    """A TIFF that Pillow has decoded already, with what Pillow ignores in its tags."""
    if image.mode in ("LA", "RGBA"):
        opaque(np.asarray(image), len(image.mode) - 1, 255, name)
    pixels, visible = pillow_samples(image)
    tags = loaded_tags(image)
    if (nodata := tagged_nodata(tags[NODATA_TAG])) is not None:
        stored = np.asarray(image)[..., None] if image.mode == "P" else pixels
        visible = intersect(visible, _holds_data(stored, nodata))
    white = 4095 if tags[_BITS_TAG] == (12,) else None
    return upright(pixels, visible, exif_orientation(image), white)


def _read_page(
    page: TiffPage, file: BinaryIO, file_bytes: int, name: str
) -> tuple[NDArray[Any], Mask | None, int]:
    """A page's grey, RGB or plain bands, where they are visible, and the value of white."""
    from tifffile import EXTRASAMPLE

    size = check_page(page, file_bytes, name)
    if needs_rendering(page):
        return rendered(page, file), None, 255
    samples = stored_samples(page, mapped=size > _MAP_BYTES)
    if samples.dtype == bool:
        samples = samples.astype(np.uint8)
    kind = samples.dtype.kind
    white = 1 if kind in "fc" else (1 << sample_bits(page) - (kind == "i")) - 1

    visible = None
    first_extra = samples.shape[2] - len(page.extrasamples)
    for band, meaning in enumerate(page.extrasamples, first_extra):
        if meaning != EXTRASAMPLE.UNSPECIFIED:
            visible = opaque(samples, band, white, name)
            samples = np.delete(samples, band, axis=2)
            break
    if (nodata := tagged_nodata(page.tags.valueof(NODATA_TAG))) is not None:
        visible = intersect(visible, _holds_data(samples, nodata))
    colours, white = _colours(samples, white, page)
    return colours, visible, white


def _holds_data(samples: NDArray[Any], nodata: float) -> Mask:
    """False where a file's nodata value says that a pixel is missing.

    A fill value in one band spoils the pixel. Zero, or any 8-bit value, is also part of ordinary
    colours, so it counts only where every band has it.
    """
    if nodata == 0 or samples.dtype == np.uint8 or math.isnan(nodata):
        return has_data(samples, nodata)
    inside = np.ones(samples.shape[:2], bool)
    for band in np.split(samples, samples.shape[2], axis=2):
        if band.dtype.char == "f" and abs(nodata) > _FLOAT32_END:  # written with too few digits
            inside &= band[..., 0] * math.copysign(1, nodata) < _FLOAT32_END
        else:
            inside &= has_data(band, nodata)
    return inside


def _colours(samples: NDArray[Any], white: int, page: TiffPage) -> tuple[NDArray[Any], int]:
    """Turn stored samples into grey, RGB or plain bands; returns them and their white."""
    from tifffile import PHOTOMETRIC

    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        # Entries are 16-bit by the standard, but some programs write 8-bit ones.
        table = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        return grey_if_neutral(table.astype(np.uint8)[samples[..., 0]]), 255
    # Without the tag, tifffile reports min-is-white, and libtiff and GDAL take min-is-black.
    if page.tags.valueof("PhotometricInterpretation") == PHOTOMETRIC.MINISWHITE:
        samples = ~samples if samples.dtype.kind == "i" else white - samples
    elif page.photometric == PHOTOMETRIC.SEPARATED and samples.shape[2] == 4:
        samples = rgb_from_cmyk(samples, white)
    return samples, white
