"""What a TIFF's samples mean: grey, colour or bands, and which pixels hold data."""

from __future__ import annotations

import math
from functools import reduce
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from .._utils.types import Mask
from .arrays import check_size
from .decoded import ORIENTATION_TAG, Decoded, grey_if_neutral, opaque, rgb_from_cmyk, upright
from .masks import has_data, intersect, marked_inside
from .pillow_files import exif_orientation, pillow_samples
from .tiff_pages import Plane, only_plane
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


def read_tiff(file: BinaryIO, file_bytes: int, name: str, indices: bool) -> Decoded:
    from tifffile import TiffFile

    def samples(page: TiffPage) -> NDArray[Any]:
        if needs_rendering(page):
            return rendered(page, file)
        return stored_samples(page, mapped=page.nbytes > _MAP_BYTES)

    with TiffFile(file) as tiff:
        plane = only_plane(tiff, name)
        meaning = PlaneMeaning(plane, file_bytes, name, indices)
        decoded = meaning.of(list(map(samples, plane.with_mask())))
    if meaning.has_colour_table:
        return decoded._replace(pixels=grey_if_neutral(decoded.pixels))
    return decoded


class PlaneMeaning:
    """Checks a plane, and then makes a picture of the samples of any part of it.

    It needs the file only while it is made. ``indices`` is as in ``files.read``, and ``tiled`` as
    in ``check_page``.
    """

    def __init__(
        self, plane: Plane, file_bytes: int, name: str, indices: bool, tiled: bool = False
    ) -> None:
        first = plane.pages[0]
        for page in plane.with_mask():
            check_page(page, file_bytes, name, tiled)
        channels = sum(page.samplesperpixel for page in plane.pages)
        check_size(first.imagelength, first.imagewidth, channels, name, tiled)
        # The palette of one channel among several only tints it for display.
        as_stored = indices or len(plane.pages) > 1
        self._pages = [_PageMeaning(page, name, as_stored) for page in plane.pages]
        self._mask = None if plane.mask is None else _PageMeaning(plane.mask, name, False)
        self._blanks = [np.zeros((1, 1, p.samplesperpixel), p.dtype) for p in plane.with_mask()]
        self._orientation = first.tags.valueof(ORIENTATION_TAG)
        self._white = None if indices else self._pages[0].shown_white
        self.is_rendered = needs_rendering(first)
        table = self._pages[0].table
        self.has_colour_table = table is not None and table.shape[1] > 1

    def of(self, samples: list[NDArray[Any]]) -> Decoded:
        """The upright picture in the same box of each page of ``Plane.with_mask``."""
        bands, masks = zip(*map(_PageMeaning.of, self._pages, samples), strict=True)
        if self._mask is not None:
            masks += (marked_inside(self._mask.of(samples[-1])[0]),)
        visible = reduce(intersect, (mask for mask in masks if mask is not None), None)
        pixels = bands[0] if len(bands) == 1 else np.concatenate(bands, axis=2)
        return upright(pixels, visible, self._orientation, self._white)

    def of_blank(self) -> Decoded:
        """One pixel with the picture's channels and depth, and with a mask if it has one."""
        return self.of(self._blanks)


def loaded_tags(image: Image) -> dict[int, Any]:
    """The tags that Pillow ignores in a TIFF, from the image or from its ``info``."""
    tags = getattr(image, "tag_v2", None) or image.info.get(KEPT_TAGS, {})
    return {tag: tags.get(tag) for tag in (NODATA_TAG, _BITS_TAG)}


def from_loaded_tiff(image: Image, name: str, indices: bool) -> Decoded:
    """A TIFF that Pillow has decoded already, with what Pillow ignores in its tags."""
    if image.mode in ("LA", "RGBA"):
        opaque(np.asarray(image), len(image.mode) - 1, 255, name)
    pixels, visible = pillow_samples(image, indices)
    tags = loaded_tags(image)
    if (nodata := tagged_nodata(tags[NODATA_TAG])) is not None:
        stored = np.asarray(image)[..., None] if image.mode == "P" else pixels
        visible = intersect(visible, _holds_data(stored, nodata))
    white = 4095 if tags[_BITS_TAG] == (12,) else None
    return upright(pixels, visible, exif_orientation(image), white)


class _PageMeaning:
    """What one page's tags say of its samples. ``as_stored`` leaves their colours unconverted."""

    def __init__(self, page: TiffPage, name: str, as_stored: bool) -> None:
        from tifffile import EXTRASAMPLE, PHOTOMETRIC

        assert page.dtype is not None
        self._name, self._is_rendered, kind = name, needs_rendering(page), page.dtype.kind
        self._white = 1 if kind in "fc" else (1 << sample_bits(page) - (kind == "i")) - 1
        extras = enumerate(page.extrasamples, page.samplesperpixel - len(page.extrasamples))
        self._alpha = next((band for band, use in extras if use != EXTRASAMPLE.UNSPECIFIED), None)
        self._nodata = tagged_nodata(page.tags.valueof(NODATA_TAG))
        # Without the tag, tifffile reports min-is-white, and libtiff and GDAL take min-is-black.
        self._photometric = None if as_stored else page.tags.valueof("PhotometricInterpretation")
        self.table = None
        paletted = self._photometric == PHOTOMETRIC.PALETTE and not self._is_rendered
        if paletted and page.colormap is not None:
            # Entries are 16-bit by the standard, but some programs write 8-bit ones.
            table = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
            self.table = grey_if_neutral(table.astype(np.uint8))
        self.shown_white = 255 if self._is_rendered or self.table is not None else self._white

    def of(self, samples: NDArray[Any]) -> tuple[NDArray[Any], Mask | None]:
        """Grey, RGB or plain bands, and where they are visible."""
        if self._is_rendered:
            return samples, None
        if samples.dtype == bool:
            samples = samples.astype(np.uint8)
        visible = None
        if self._alpha is not None:
            visible = opaque(samples, self._alpha, self._white, self._name)
            samples = np.delete(samples, self._alpha, axis=2)
        if self._nodata is not None:
            visible = intersect(visible, _holds_data(samples, self._nodata))
        return self._colours(samples), visible

    def _colours(self, samples: NDArray[Any]) -> NDArray[Any]:
        from tifffile import PHOTOMETRIC

        if self.table is not None:
            return np.asarray(self.table[samples[..., 0]])
        if self._photometric == PHOTOMETRIC.MINISWHITE:
            return ~samples if samples.dtype.kind == "i" else self._white - samples
        if self._photometric == PHOTOMETRIC.SEPARATED and samples.shape[2] == 4:
            return rgb_from_cmyk(samples, self._white)
        return samples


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
