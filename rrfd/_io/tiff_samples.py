"""Decoding one TIFF page, by whichever library reads its layout correctly.

tifffile reads the most, and at full depth. Its corrections are made to a copy of the page, so they
hold for any part of the page that is read through that copy.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from .._utils.limits import MAX_SEGMENT_BYTES
from .arrays import check_size
from .decoded import ORIENTATION_TAG, check_header, grey_if_neutral, turned
from .pillow_files import pillow_samples

if TYPE_CHECKING:
    from tifffile import TiffPage

NODATA_TAG = 42113
_FAX_COMPRESSIONS = (2, 3, 4)  # tifffile's names for them differ between its releases
_PADDING_BYTES = 1 << 20  # how far a file's only strip may run past its last row


def check_page(page: TiffPage, file_bytes: int, name: str, tiled: bool = False) -> None:
    """Refuse a page that is too large, cut short or of an unknown kind.

    A page that is to be read in parts (``tiled``), and can be, needs little memory at any size.
    """
    from tifffile import PHOTOMETRIC

    bits = page.bitspersample
    if page.dtype is None:
        raise NotImplementedError(f"TIFF samples of {bits} bits in format {page.sampleformat}")
    if bits == 24 and page.dtype.kind != "f":
        raise NotImplementedError("24-bit integers, whose byte order differs between programs")
    if page.photometric > PHOTOMETRIC.CIELAB:
        kind = getattr(page.photometric, "name", page.photometric)
        raise NotImplementedError(f"TIFF colours of kind {kind}")
    divisible = page.is_final or segment_bytes(page) <= MAX_SEGMENT_BYTES
    if tiled and divisible and not needs_rendering(page):
        check_size(*_shape(page), name, tiled)
    else:
        check_header(_shape(page), max(page.nbytes, segment_bytes(page)), file_bytes, name)

    # tifffile would fill a truncated file with zeros, or decode it in part.
    if page.is_contiguous and not page.is_subsampled:
        end = page.dataoffsets[0] + page.nbytes * min(sample_bits(page), 8) // 8
    elif "StripByteCounts" in page.tags or "TileByteCounts" in page.tags:
        end = max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)))
    else:  # the counts are tifffile's guesses
        end = max(page.dataoffsets)
    listed = min(len(page.dataoffsets), len(page.databytecounts))
    if end > file_bytes or listed < math.prod(page.chunked):
        raise ValueError("part of the pixel data is missing")


def segment_bytes(page: TiffPage) -> int:
    """The size of one of the page's tiles or strips, once decoded."""
    assert page.dtype is not None
    return math.prod(page.chunks) * page.dtype.itemsize


def sample_bits(page: TiffPage) -> int:
    """The depth of a page's decoded samples. tifffile widens 5-6-5 colour to 8 bits."""
    return page.bitspersample if isinstance(page.bitspersample, int) else 8


def tagged_nodata(text: Any) -> float | None:
    """The number in GDAL's nodata tag, or None if there is none."""
    try:
        return float(str(text).replace(",", "."))  # some locales wrote a decimal comma
    except ValueError:
        return None


def needs_rendering(page: TiffPage) -> bool:
    """Whether the page is for ``rendered``, since tifffile cannot give its colours."""
    from tifffile import COMPRESSION, PHOTOMETRIC, TIFF

    if page.photometric == PHOTOMETRIC.YCBCR and page.samplesperpixel > 1:
        # libjpeg turns YCbCr into RGB itself, if it is given just those bands, together.
        return not (_is_jpeg(page) and page.shaped[-1] == 3)
    # The fax decoders of imagecodecs leave some sound files mostly blank.
    return (
        page.photometric == PHOTOMETRIC.CIELAB
        or page.compression in (*_FAX_COMPRESSIONS, COMPRESSION.OJPEG)
        or page.compression not in TIFF.DECOMPRESSORS
    )


def rendered(page: TiffPage, file: BinaryIO) -> NDArray[Any]:
    """A page as libtiff shows it: (H, W, 1 or 3) at 8 bits, and not yet turned upright."""
    import imagecodecs
    from PIL.TiffImagePlugin import COMPRESSION_INFO, TiffImageFile
    from tifffile import COMPRESSION, PHOTOMETRIC

    if page.compression not in COMPRESSION_INFO or page.is_subifd:
        kind = getattr(page.compression, "name", page.compression)
        raise NotImplementedError(f"TIFF compression {kind}")
    if sample_bits(page) > 8 or page.extrasamples:
        raise NotImplementedError("extra bands or more than 8 bits in this kind of TIFF")
    orientation = page.tags.valueof(ORIENTATION_TAG, 1)
    file.seek(0)
    # Both libraries turn the picture, which is undone here: Pillow fully, libtiff only by flips.
    jpeg = _is_jpeg(page) or page.compression == COMPRESSION.OJPEG
    if jpeg or page.photometric == PHOTOMETRIC.CIELAB:
        image = TiffImageFile(file)
        image.seek(page.index)
        return turned(pillow_samples(image)[0], {6: 8, 8: 6}.get(orientation, orientation))
    rgba = imagecodecs.tiff_decode(file.read(), page.index, asrgb=True)
    shown = rgba[..., :3] if page.samplesperpixel > 1 else grey_if_neutral(rgba[..., :3])
    return turned(shown, (orientation - 1) % 4 + 1)


def stored_samples(page: TiffPage, mapped: bool = False) -> NDArray[Any]:
    """A page's (H, W, C) samples as they were written."""
    out = "memmap" if mapped and page.is_memmappable else None
    return interleaved(corrected(page).asarray(out=out, squeeze=False, maxworkers=1))


def interleaved(samples: NDArray[Any]) -> NDArray[Any]:
    """(H, W, C) samples from tifffile's (planes, depth, H, W, bands), of which one end is 1."""
    return np.moveaxis(samples[:, 0], 0, 2).reshape(*samples.shape[2:4], -1)


def _shape(page: TiffPage) -> tuple[int, int, int]:
    return page.imagelength, page.imagewidth, page.samplesperpixel


def _is_jpeg(page: TiffPage) -> bool:
    from tifffile import COMPRESSION

    return page.compression in (COMPRESSION.JPEG, COMPRESSION.JPEG_LOSSY, COMPRESSION.ALT_JPEG)


def corrected(page: TiffPage) -> TiffPage:
    """A copy of the page that tifffile decodes as libtiff would."""
    from tifffile import COMPRESSION, PHOTOMETRIC, TIFF

    page, bands = copy.copy(page), page.shaped[-1]
    assert page.dtype is not None
    if (nodata := tagged_nodata(page.tags.valueof(NODATA_TAG))) is not None:
        with np.errstate(all="ignore"):  # it fills the tiles that a sparse file omits
            page.nodata = np.array(nodata).astype(page.dtype).item()
    if _is_jpeg(page):
        # libjpeg takes any three bands for YCbCr, unless it is told that they are RGB.
        if bands == 3 and page.photometric != PHOTOMETRIC.YCBCR:
            page.photometric, page.extrasamples = PHOTOMETRIC.RGB, ()
        elif bands == 1:
            page.photometric = PHOTOMETRIC.MINISBLACK
    elif page.compression == COMPRESSION.LERC:
        _decompress_with(page, partial(_lerc_decode, bands=bands))
    elif page.fillorder == 1 and page.compression in (
        *(COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE, COMPRESSION.PACKBITS),
        *(COMPRESSION.LZMA, COMPRESSION.ZSTD),
    ):
        # Some programs pad the last strip to full height, and tifffile leaves no room for that.
        padded = page.tags.valueof("RowsPerStrip", 0) > page.imagelength
        room = segment_bytes(page) + padded * _PADDING_BYTES
        _decompress_with(page, partial(TIFF.DECOMPRESSORS[page.compression], out=room))
    return page


def _decompress_with(page: TiffPage, decompress: Callable[[bytes], Any]) -> None:
    """Replace the page's decompressor, and leave the rest of its decoding to tifffile."""
    from tifffile import COMPRESSION

    plain = copy.copy(page)
    plain.compression = COMPRESSION.NONE
    page.decode = lambda data, index, **options: plain.decode(
        data and decompress(data), index, **options
    )


def _lerc_decode(data: bytes, bands: int) -> bytes:
    """Decode LERC with its masks, in which libtiff stores NaN and an on-or-off alpha band."""
    import imagecodecs

    values, valid = imagecodecs.lerc_decode(data, masks=True)
    if valid is None:
        valid = np.ones(values.shape[:2], bool)
    elif valid.ndim == 3:  # a mask for each band, and the bands come first
        values, valid = np.moveaxis(values, 0, 2), np.moveaxis(valid, 0, 2)
    values, valid = np.atleast_3d(values, valid)
    if values.dtype.kind == "f":
        values = np.where(valid, values, np.nan)
    elif values.shape[2] < bands:
        values = np.dstack([values, valid * np.uint8(255)])
    return bytes(values.tobytes())
