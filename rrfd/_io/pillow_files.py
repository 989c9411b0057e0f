"""Decoding with Pillow: every format but TIFF, JPEG 2000, unusual JPEG and ``.npy``."""

from __future__ import annotations

import math
import re
import struct
import sys
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from .._utils.errors import ImageError
from .decoded import (
    MAGIC_BYTES,
    ORIENTATION_TAG,
    SIGNATURES,
    Decoded,
    check_header,
    grey_if_neutral,
    several_pictures,
    upright,
)
from .masks import differs

if TYPE_CHECKING:
    from PIL.Image import Image
    from PIL.ImageFile import ImageFile

# Pillow knows more, but some of those start other programs (EPS) or are not pictures.
FORMATS = (
    *("PNG", "JPEG", "TIFF", "BMP", "GIF", "PPM", "WEBP", "JPEG2000", "AVIF"),
    *("PCX", "QOI", "SGI", "SUN", "TGA"),
)


def is_pillow(image: Any) -> bool:
    pillow = sys.modules.get("PIL.Image")  # if it is not imported, nobody holds its images
    return isinstance(image, getattr(pillow, "Image", ()))


def open_with_pillow(file: BinaryIO, magic: bytes, name: str) -> ImageFile:
    """Open a file without decoding it. ``magic`` is its first bytes."""
    from PIL import (
        BmpImagePlugin,
        Image,
        JpegImagePlugin,
        PngImagePlugin,
        PpmImagePlugin,
        UnidentifiedImageError,
    )

    # Image.open warns above 89 megapixels, by a setting that belongs to the host program. The
    # formats that come so large are opened by their own classes, and check_header guards them.
    if magic.startswith(b"\x89PNG"):
        return PngImagePlugin.PngImageFile(file)
    if magic.startswith(b"\xff\xd8\xff"):
        return JpegImagePlugin.JpegImageFile(file)  # of a phone's MPO, the main picture
    if magic.startswith(b"BM"):
        return BmpImagePlugin.BmpImageFile(file)
    if re.match(rb"P[1-6]\s", magic):
        return PpmImagePlugin.PpmImageFile(file)
    try:
        return Image.open(file, formats=FORMATS)
    except UnidentifiedImageError:
        if len(magic) < MAGIC_BYTES or SIGNATURES.match(magic):
            raise ValueError("its header is incomplete") from None
        raise ImageError(
            f"{name} is not an image in a known format. "
            "Use PNG, JPEG, TIFF, BMP, GIF, WebP, PPM or .npy, or pass an array."
        ) from None


def read_with_pillow(
    image: ImageFile, file: BinaryIO, file_bytes: int, name: str, indices: bool
) -> Decoded:
    shape = (image.height, image.width, len(image.getbands()))
    check_header(shape, math.prod(shape), file_bytes, name)
    check_still(image, name)
    deep = _full_depth_samples(image, file)
    if deep is None:
        return upright(*pillow_samples(image, indices), exif_orientation(image))
    samples, white = deep
    return upright(*_split_alpha(samples), exif_orientation(image), white)


def check_still(image: Image, name: str) -> None:
    """Refuse an animation, or any other file of several frames."""
    try:
        animated = image.format != "MPO" and getattr(image, "is_animated", False)
    except ValueError:  # a GIF whose file is closed has only the frame that was loaded
        return
    if animated:
        raise several_pictures(name)


def exif_orientation(image: Image) -> Any:
    try:
        return image.getexif().get(ORIENTATION_TAG)
    except (SyntaxError, ValueError, struct.error):  # viewers ignore EXIF that they cannot parse
        return None


def _full_depth_samples(image: ImageFile, file: BinaryIO) -> tuple[NDArray[Any], int | None] | None:
    """The samples that Pillow would narrow or rescale, and any declared white; else None."""
    if image.format not in ("PNG", "PPM", "SGI"):
        return None
    codec, _, offset, layout = image.tile[0]
    if codec == "SGI16" or (codec == "sgi_rle" and isinstance(layout, tuple) and layout[-1] > 1):
        raise NotImplementedError("16-bit SGI")
    if codec in ("ppm", "ppm_plain") and isinstance(layout, tuple) and (white := layout[-1]) > 255:
        file.seek(offset)
        shape = (image.height, image.width, len(image.getbands()))
        if codec == "ppm":
            return np.frombuffer(file.read(), ">u2", math.prod(shape)).reshape(shape), white
        return np.array(re.sub(rb"#.*", b"", file.read()).split(), np.uint16).reshape(shape), white
    # Pillow scales 2- and 4-bit grey, but not their transparent value.
    if image.format == "PNG" and layout in ("RGB;16B", "RGBA;16B", "LA;16B", "L;2", "L;4"):
        import imagecodecs

        file.seek(0)
        return np.asarray(imagecodecs.png_decode(file.read())), None
    return None


def pillow_samples(
    image: Image, indices: bool = False
) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """A Pillow image's (H, W, C) pixels, and where they are visible if it has transparency.

    With ``indices``, a palette is not applied.
    """
    mode = image.mode
    if mode in ("P", "PA"):
        shown = image.convert("RGBA" if image.has_transparency_data else "RGB")
        colours, visible = _split_alpha(np.asarray(shown))
        if indices:
            return np.atleast_3d(np.asarray(image))[..., :1], visible
        return grey_if_neutral(colours), visible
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


def _split_alpha(samples: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """The colour bands, and where the alpha band is not zero if there is one."""
    if samples.ndim == 2:
        return samples[..., None], None
    if samples.shape[2] in (2, 4):
        return samples[..., :-1], samples[..., -1] != 0
    return samples, None
