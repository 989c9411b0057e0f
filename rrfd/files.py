"""Image files and Pillow images as a viewer shows them, at full depth.

The decoders are imported where they are used, so that ``import rrfd`` stays quick.
"""

from __future__ import annotations

import contextlib
import io
import itertools
import math
import os
import re
import struct
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .errors import ImageError
from .limits import MAX_CHANNELS, MAX_PIXELS, MAX_SIDE, MIN_SIDE

if TYPE_CHECKING:
    from PIL.Image import Image
    from PIL.ImageFile import ImageFile
    from tifffile import TiffFile, TiffPage

# Pillow knows more, but some of those start other programs (EPS) or are not pictures.
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "PPM", "WEBP", "JPEG2000", "AVIF", "TGA")
_TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_ORIENTATION = 274
_MAP_BYTES = 1 << 26  # an uncompressed TIFF above this size is mapped, not read

# A Pillow image reads and seeks its file lazily, and may appear twice in one batch.
_pillow_lock = threading.Lock()


class Decoded(NamedTuple):
    """Upright pixels in any layout, True where they are visible, and their integer depth."""

    pixels: NDArray[Any]
    visible: NDArray[np.bool_] | None
    depth: int


class Encoded(NamedTuple):
    """The bytes of an image file that has no path."""

    data: bytes


def check_size(height: int, width: int, channels: int, name: str) -> None:
    """Raise `ImageError` unless an image of this size is within the stated limits."""
    if height < MIN_SIDE or width < MIN_SIDE:
        raise ImageError(
            f"{name} is {height} × {width} pixels; each side must be at least {MIN_SIDE}."
        )
    if height > MAX_SIDE or width > MAX_SIDE or height * width > MAX_PIXELS:
        raise ImageError(
            f"{name} is {height} × {width} pixels; the limits are {MAX_SIDE:,} a side and "
            f"{MAX_PIXELS:,} in all. Reduce it or cut it into tiles."
        )
    if not 1 <= channels <= MAX_CHANNELS:
        raise ImageError(
            f"{name} has {channels} channels; it must have 1 to {MAX_CHANNELS}. "
            "Pass an (H, W, C) array of the bands that matter."
        )


def differs(pixels: NDArray[Any], colour: Any) -> NDArray[np.bool_]:
    """Return True where an (H, W, C) image is not `colour`: one value, or one for each band."""
    values = colour if isinstance(colour, tuple) else (colour,) * pixels.shape[2]
    if pixels.dtype.kind in "iu":  # NumPy 2.0 can crash on an integer outside the dtype's range
        limits = np.iinfo(pixels.dtype)
        if not all(limits.min <= value <= limits.max for value in values):
            return np.ones(pixels.shape[:2], bool)
    result = np.zeros(pixels.shape[:2], bool)
    for band, value in enumerate(values):  # a band at a time keeps the temporaries small
        result |= pixels[..., band] != value
    return result


def undecoded(image: Image) -> str | Encoded | None:
    """Return the file behind a Pillow image that is still just as ``Image.open`` left it.

    Reading that file keeps the depth that Pillow would drop, and still works after the caller
    has closed the image.
    """
    if not getattr(image, "tile", None) or image.format not in _FORMATS:
        return None
    if getattr(image, "decoderconfig", ()) or image.tell():  # draft() or seek() was called
        return None
    path = getattr(image, "filename", "")
    if os.path.isfile(path):
        return os.fsdecode(path)
    stream = getattr(image, "fp", None)
    if stream is None or getattr(stream, "closed", False):
        return None
    with _pillow_lock:
        stream.seek(0)
        return Encoded(stream.read())


def read(image: str | Encoded | Image, name: str) -> Decoded:
    """Decode a file or a Pillow image.

    Parameters
    ----------
    image : str, Encoded or PIL.Image.Image
        A file's format comes from its content, not from its name.
    name : str
        What messages call the image.

    Returns
    -------
    Decoded
        Sample values are as stored. A ``.npy`` file gives its array, mapped and unchecked.

    Raises
    ------
    ImageError
        If the file is missing, damaged, ambiguous or past a limit.
    """
    with _named_errors(name):
        if isinstance(image, str):
            with open(image, "rb") as file:
                return _read_file(file, os.fstat(file.fileno()).st_size, name)
        if isinstance(image, Encoded):
            return _read_file(io.BytesIO(image.data), len(image.data), name)
        check_size(image.height, image.width, 1, name)
        with _pillow_lock:
            _check_still(image, name)
            image.load()
            orientation = _orientation(image)
        if image.format == "TIFF" and image.mode in ("LA", "RGBA"):
            _tiff_alpha(np.asarray(image), len(image.mode) - 1, 255, name)
        return _upright(*_pillow_samples(image), orientation)


@contextlib.contextmanager
def _named_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (ImageError, MemoryError, ImportError):
        raise
    except IsADirectoryError as error:
        raise ImageError(
            f"{name} is a folder, not an image; rrfd.datasets.load_folder lists a folder's images."
        ) from error
    except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise ImageError(f"{name} cannot be opened: {error.strerror}. Check the path.") from error
    except Exception as error:  # each decoder has its own errors for damaged data
        cause = " ".join(str(error).split()) or type(error).__name__
        raise ImageError(
            f"{name} cannot be decoded ({cause}). It may be damaged or cut short; "
            "replace it or leave it out."
        ) from error


def _read_file(file: BinaryIO, file_bytes: int, name: str) -> Decoded:
    magic = file.read(8)
    file.seek(0)
    if magic.startswith(b"\x93NUMPY"):
        return Decoded(np.load(file.name, mmap_mode="r", allow_pickle=False), None, 0)
    if magic.startswith(_TIFF_MAGIC):
        return _read_tiff(file, file_bytes, name)
    return _read_with_pillow(_open_with_pillow(file, magic, name), file, file_bytes, name)


def _check_header(shape: tuple[int, int, int], size: int, file_bytes: int, name: str) -> None:
    """Refuse a file that would expand to `size` bytes, if no real picture packs so well."""
    check_size(*shape, name)
    # Even a blank PNG only reaches 1032 to 1. Past 512 MB, the file must hold some detail too.
    if size > min((1 << 27) + 2048 * file_bytes, (1 << 29) + 100 * file_bytes):
        raise ImageError(
            f"{name} declares {shape[0]} × {shape[1]} pixels ({size / 1e6:,.0f} MB) in a file of "
            f"only {file_bytes:,} bytes. If it is genuine, decode it yourself and pass the array."
        )


def _several_pictures(name: str) -> ImageError:
    return ImageError(
        f"{name} has several pages or frames, so it is ambiguous. Pass the one you mean, as an "
        "array or as frame.copy() from Pillow. If the pages are bands, pass one (H, W, C) array."
    )


def _upright(pixels: NDArray[Any], visible: NDArray[np.bool_] | None, orientation: Any) -> Decoded:
    """Apply an EXIF or TIFF orientation, as a view."""

    def turn(array: NDArray[Any]) -> NDArray[Any]:
        if orientation in (3, 4, 6, 7):
            array = array[::-1]
        if orientation in (2, 3, 7, 8):
            array = array[:, ::-1]
        return array.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else array

    depth = 8 * pixels.itemsize if pixels.dtype.kind == "u" and pixels.itemsize <= 2 else 0
    return Decoded(turn(pixels), None if visible is None else turn(visible), depth)


def _grey_if_neutral(colours: NDArray[Any]) -> NDArray[Any]:
    """A palette has no way to say that it is grey, except by its colours."""
    return colours[..., :1] if (colours[..., 1:] == colours[..., :1]).all() else colours


def _split_alpha(samples: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    if samples.ndim == 2:
        return samples[..., None], None
    if samples.shape[2] in (2, 4):
        return samples[..., :-1], samples[..., -1] != 0
    return samples, None


# Everything but TIFF


def _open_with_pillow(file: BinaryIO, magic: bytes, name: str) -> ImageFile:
    from PIL import (
        BmpImagePlugin,
        Image,
        JpegImagePlugin,
        PngImagePlugin,
        PpmImagePlugin,
        UnidentifiedImageError,
    )

    # Image.open warns above 89 megapixels, by a setting that belongs to the host program. The
    # formats that come so large are opened by their own classes, and _check_header guards them.
    if magic.startswith(b"\x89PNG"):
        return PngImagePlugin.PngImageFile(file)
    if magic.startswith(b"\xff\xd8\xff"):
        return JpegImagePlugin.JpegImageFile(file)  # of a phone's MPO, the main picture
    if magic.startswith(b"BM"):
        return BmpImagePlugin.BmpImageFile(file)
    if re.match(rb"P[1-6]\s", magic):
        return PpmImagePlugin.PpmImageFile(file)
    try:
        return Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        raise ImageError(
            f"{name} is {'not an image in a known format, or is damaged' if magic else 'empty'}. "
            "Use PNG, JPEG, TIFF, BMP, GIF, WebP, PPM or .npy, or pass an array."
        ) from None


def _read_with_pillow(image: ImageFile, file: BinaryIO, file_bytes: int, name: str) -> Decoded:
    shape = (image.height, image.width, len(image.getbands()))
    _check_header(shape, math.prod(shape), file_bytes, name)
    _check_still(image, name)
    samples = _deep_samples(image, file)
    if samples is None:
        return _upright(*_pillow_samples(image), _orientation(image))
    return _upright(*_split_alpha(samples), _orientation(image))


def _check_still(image: Image, name: str) -> None:
    try:
        animated = image.format != "MPO" and getattr(image, "is_animated", False)
    except ValueError:  # a GIF whose file is closed has only the frame that was loaded
        return
    if animated:
        raise _several_pictures(name)


def _orientation(image: Image) -> Any:
    try:
        return image.getexif().get(_ORIENTATION)
    except (SyntaxError, ValueError, struct.error):  # viewers ignore EXIF that they cannot parse
        return None


def _deep_samples(image: ImageFile, file: BinaryIO) -> NDArray[Any] | None:
    """Read the samples that Pillow would narrow or rescale; None for all other files."""
    if image.format not in ("PNG", "PPM", "JPEG2000"):
        return None
    codec, _, offset, layout = image.tile[0]
    if codec in ("ppm", "ppm_plain") and isinstance(layout, tuple) and layout[-1] > 255:
        file.seek(offset)
        shape = (image.height, image.width, len(image.getbands()))
        if codec == "ppm":
            return np.frombuffer(file.read(), ">u2", math.prod(shape)).reshape(shape)
        return np.array(re.sub(rb"#.*", b"", file.read()).split(), np.uint16).reshape(shape)
    # Pillow scales 2- and 4-bit grey, but not their transparent value.
    deep_png = layout in ("RGB;16B", "RGBA;16B", "LA;16B", "L;2", "L;4")
    if deep_png or (codec == "jpeg2k" and image.mode in ("LA", "RGB", "RGBA")):
        import imagecodecs

        file.seek(0)
        decode = imagecodecs.png_decode if deep_png else imagecodecs.jpeg2k_decode
        return np.asarray(decode(file.read()))
    return None


def _pillow_samples(image: Image) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    mode = image.mode
    if mode in ("P", "PA"):
        shown = image.convert("RGBA" if image.has_transparency_data else "RGB")
        colours, visible = _split_alpha(np.asarray(shown))
        return _grey_if_neutral(colours), visible
    if mode in ("1", "La", "RGBa"):
        image = image.convert({"1": "L", "La": "LA", "RGBa": "RGBA"}[mode])
    elif mode in ("CMYK", "YCbCr", "HSV", "LAB", "RGBX"):
        image = image.convert("RGB")
    image.load()  # NumPy would hide some of the decoder's errors
    pixels, visible = _split_alpha(np.asarray(image))
    if mode == "I" and image.format == "PPM":  # Pillow widens 16-bit PGM
        pixels = pixels.astype(np.uint16)
    if visible is None and (key := image.info.get("transparency")) is not None:
        visible = differs(pixels, key)
    return pixels, visible


# TIFF. Pillow narrows, drops or refuses too many of its sample layouts, so tifffile reads it.


def _read_tiff(file: BinaryIO, file_bytes: int, name: str) -> Decoded:
    from tifffile import COMPRESSION, PHOTOMETRIC, TIFF, TiffFile

    with TiffFile(file) as tiff:
        page = _only_page(tiff, name)
        shape = (page.imagelength, page.imagewidth, page.samplesperpixel)
        size = max(page.size, math.prod(page.chunks)) * math.ceil(page.bitspersample / 8)
        _check_header(shape, size, file_bytes, name)
        _check_complete(page, file_bytes)
        plain = page.photometric <= PHOTOMETRIC.SEPARATED or (
            page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
        )
        if not plain or page.compression not in TIFF.DECOMPRESSORS:  # Lab, raw YCbCr, fax
            from PIL.TiffImagePlugin import TiffImageFile

            file.seek(0)
            image = TiffImageFile(file)
            image.seek(page.index)
            return _upright(*_pillow_samples(image), None)  # Pillow has turned it already
        mapped = size > _MAP_BYTES and page.is_memmappable
        samples = page.asarray(out="memmap" if mapped else None, squeeze=False, maxworkers=1)
        # The axes are (planes, depth, H, W, interleaved samples); one of the two ends is 1.
        samples = np.moveaxis(samples[:, 0], 0, 2).reshape(shape)
        return _upright(*_tiff_colours(samples, page, name), page.tags.valueof(_ORIENTATION))


def _only_page(tiff: TiffFile, name: str) -> TiffPage:
    pages = (page.aspage() for page in tiff.pages)
    pictures = list(itertools.islice((p for p in pages if not (p.is_reduced or p.is_mask)), 2))
    if not pictures:
        raise ValueError("no full-size page")
    # ImageJ may write a whole stack behind one page header.
    stacked = (tiff.imagej_metadata or {}).get("images", 1) > 1
    if len(pictures) > 1 or pictures[0].imagedepth > 1 or stacked:
        raise _several_pictures(name)
    return pictures[0]


def _check_complete(page: TiffPage, file_bytes: int) -> None:
    """tifffile fills missing strips with zeros, and JPEG strips decode even when cut short."""
    if page.is_contiguous:
        end = page.dataoffsets[0] + page.nbytes * min(page.bitspersample, 8) // 8
    else:
        end = max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True)))
    if end > file_bytes or len(page.dataoffsets) < math.prod(page.chunked):
        raise ValueError("part of the pixel data is missing")


def _tiff_alpha(samples: NDArray[Any], band: int, white: int, name: str) -> NDArray[np.bool_]:
    """Many programs tag any fourth band as alpha, so only a plain cut-out is believed."""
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
    from tifffile import EXTRASAMPLE, PHOTOMETRIC

    kind = samples.dtype.kind
    white = 1 if kind in "fc" else (1 << page.bitspersample - (kind == "i")) - 1
    if kind == "b":
        samples = samples.astype(np.uint8)

    visible = None
    first_extra = samples.shape[2] - len(page.extrasamples)
    for band, meaning in enumerate(page.extrasamples, first_extra):
        if meaning != EXTRASAMPLE.UNSPECIFIED:
            visible = _tiff_alpha(samples, band, white, name)
            samples = np.delete(samples, band, axis=2)
            break

    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        # Entries are 16-bit by the standard, but some programs write 8-bit ones.
        table = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        return _grey_if_neutral(table.astype(np.uint8)[samples[..., 0]]), visible
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        samples = ~samples if kind == "i" else white - samples
    elif page.photometric == PHOTOMETRIC.SEPARATED and samples.shape[2] == 4:
        light = np.subtract(white, samples, dtype=np.result_type(samples.dtype, np.float32))
        rgb = light[..., :3] * (light[..., 3:] / white)
        samples = (rgb if kind == "f" else np.rint(rgb)).astype(samples.dtype)
    if page.bitspersample < 8:
        samples = samples * np.uint8(255 // white)
    return samples, visible
