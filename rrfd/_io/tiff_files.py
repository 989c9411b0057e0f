"""Decoding TIFF with tifffile, as Pillow narrows, drops or refuses many of its layouts."""

from __future__ import annotations

import itertools
import math
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from .._utils.errors import ImageError
from .decoded import (
    ORIENTATION_TAG,
    Decoded,
    check_header,
    grey_if_neutral,
    several_pictures,
    upright,
)
from .pillow_files import pillow_samples

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPage

_MAP_BYTES = 1 << 26  # an uncompressed TIFF above this size is mapped, not read


def read_tiff(file: BinaryIO, file_bytes: int, name: str) -> Decoded:
    from tifffile import COMPRESSION, PHOTOMETRIC, TIFF, TiffFile

    with TiffFile(file) as tiff:
        page = _only_page(tiff, name)
        shape = (page.imagelength, page.imagewidth, page.samplesperpixel)
        size = max(page.size, math.prod(page.chunks)) * math.ceil(page.bitspersample / 8)
        check_header(shape, size, file_bytes, name)
        _check_complete(page, file_bytes)
        plain = page.photometric <= PHOTOMETRIC.SEPARATED or (
            page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
        )
        if not plain or page.compression not in TIFF.DECOMPRESSORS:  # Lab, raw YCbCr, fax
            from PIL.TiffImagePlugin import TiffImageFile

            file.seek(0)
            image = TiffImageFile(file)
            image.seek(page.index)
            return upright(*pillow_samples(image), None)  # Pillow has turned it already
        mapped = size > _MAP_BYTES and page.is_memmappable
        samples = page.asarray(out="memmap" if mapped else None, squeeze=False, maxworkers=1)
        # The axes are (planes, depth, H, W, interleaved samples); one of the two ends is 1.
        samples = np.moveaxis(samples[:, 0], 0, 2).reshape(shape)
        return upright(*_tiff_colours(samples, page, name), page.tags.valueof(ORIENTATION_TAG))


def _only_page(tiff: TiffFile, name: str) -> TiffPage:
    """The file's one full-size page. Thumbnails and masks are ignored, and stacks refused."""
    pages = (page.aspage() for page in tiff.pages)
    pictures = list(itertools.islice((p for p in pages if not (p.is_reduced or p.is_mask)), 2))
    if not pictures:
        raise ValueError("no full-size page")
    # ImageJ may write a whole stack behind one page header.
    stacked = (tiff.imagej_metadata or {}).get("images", 1) > 1
    if len(pictures) > 1 or pictures[0].imagedepth > 1 or stacked:
        raise several_pictures(name)
    return pictures[0]


def _check_complete(page: TiffPage, file_bytes: int) -> None:
    """Refuse a truncated file, which tifffile would fill with zeros or decode in part."""
    if page.is_contiguous:
        end = page.dataoffsets[0] + page.nbytes * min(page.bitspersample, 8) // 8
    else:
        end = max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True)))
    if end > file_bytes or len(page.dataoffsets) < math.prod(page.chunked):
        raise ValueError("part of the pixel data is missing")


def tiff_alpha(samples: NDArray[Any], band: int, white: int, name: str) -> NDArray[np.bool_]:
    """True where an alpha band is opaque.

    Many programs tag any fourth band as alpha, so one that is not just on or off is refused.
    """
    visible: NDArray[np.bool_] = samples[..., band] == white
    if not (visible | (samples[..., band] == 0)).all():
        raise ImageError(
            f"{name} is ambiguous: band {band + 1} is tagged as alpha but is not just on or off. "
            "If it is data, pass tifffile.imread(path), or save the file with "
            "extrasamples=['unspecified']. If it is transparency, pass the other bands as an "
            "array, with a mask."
        )
    return visible


def _tiff_colours(
    samples: NDArray[Any], page: TiffPage, name: str
) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """Turn stored samples into grey, RGB or plain bands, and where they are visible."""
    from tifffile import EXTRASAMPLE, PHOTOMETRIC

    kind = samples.dtype.kind
    white = 1 if kind in "fc" else (1 << page.bitspersample - (kind == "i")) - 1
    if kind == "b":
        samples = samples.astype(np.uint8)

    visible = None
    first_extra = samples.shape[2] - len(page.extrasamples)
    for band, meaning in enumerate(page.extrasamples, first_extra):
        if meaning != EXTRASAMPLE.UNSPECIFIED:
            visible = tiff_alpha(samples, band, white, name)
            samples = np.delete(samples, band, axis=2)
            break

    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        # Entries are 16-bit by the standard, but some programs write 8-bit ones.
        table = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        return grey_if_neutral(table.astype(np.uint8)[samples[..., 0]]), visible
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        samples = ~samples if kind == "i" else white - samples
    elif page.photometric == PHOTOMETRIC.SEPARATED and samples.shape[2] == 4:
        light = np.subtract(white, samples, dtype=np.result_type(samples.dtype, np.float32))
        rgb = light[..., :3] * (light[..., 3:] / white)
        samples = (rgb if kind == "f" else np.rint(rgb)).astype(samples.dtype)
    if page.bitspersample < 8:
        samples = samples * np.uint8(255 // white)
    return samples, visible
