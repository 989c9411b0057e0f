"""Image files and Pillow images as a viewer shows them, at full depth.

The decoders are imported where they are used, so that ``import rrfd`` stays quick.
"""

from __future__ import annotations

import contextlib
import io
import os
import re
import stat
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, cast

import numpy as np

from .._utils.errors import ImageError
from .._utils.threads import in_forked_child
from .arrays import check_size
from .decoded import MAGIC_BYTES, SIGNATURES, Decoded, upright
from .jpeg_files import JPEG2000_MAGIC, is_unusual_jpeg, read_jpeg2000, read_unusual_jpeg
from .masks import as_mask, intersect, marked_inside
from .pillow_files import (
    FORMATS,
    check_still,
    exif_orientation,
    open_with_pillow,
    pillow_samples,
    read_with_pillow,
)
from .tiff_files import KEPT_TAGS, from_loaded_tiff, loaded_tags, read_tiff

if TYPE_CHECKING:
    from PIL.Image import Image

MASK_SUFFIX = ".msk"  # GDAL may keep a TIFF's mask in a file beside it

TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# How the decoders say that a file is sound, but beyond them.
_UNSUPPORTED = re.compile(
    r"unsupported|not supported|not implemented|can ?not handle|Python objects|"
    r"data too large|decompression bomb",
    re.IGNORECASE,
)

# A Pillow image reads and seeks its file lazily, and may appear twice in one batch.
_pillow_lock = threading.Lock()


def _renew_lock() -> None:
    global _pillow_lock
    _pillow_lock = threading.Lock()


in_forked_child(_renew_lock)  # a thread that held it does not exist in the child


class Encoded(NamedTuple):
    """The bytes of an image file, and the path that they were copied from, if that is known."""

    data: bytes
    path: str | None = None


def undecoded(image: Image) -> Encoded | None:
    """Return the file behind a Pillow image that is still just as ``Image.open`` left it.

    Its bytes keep the depth that Pillow would drop, and outlive the image. They come from the open
    file, as its name may lead to another by now.
    """
    if not getattr(image, "tile", None) or image.format not in FORMATS:
        return None
    if getattr(image, "decoderconfig", ()) or image.tell():  # draft() or seek() was called
        return None
    with _pillow_lock:
        if _closed_unread(image):
            return None
        stream = cast(Any, image).fp
        if stream is None:  # another thread has loaded it
            return None
        stream.seek(0)
        return Encoded(stream.read())


def detached(image: Any) -> Any:
    """A copy of a Pillow image that will read as the image does now."""
    if (encoded := undecoded(image)) is not None:
        return type(image)(io.BytesIO(encoded.data), image.filename)
    if _closed_unread(image):
        return image
    clone = image.copy()
    clone.format = image.format
    if image.format == "TIFF":  # copying and pickling drop the tags
        clone.info = image.info | {KEPT_TAGS: loaded_tags(image)}
    return clone


def _closed_unread(image: Any) -> bool:
    return bool(getattr(image, "tile", None)) and getattr(image.fp, "closed", image.fp is None)


def looks_like_image(path: str) -> bool:
    """Whether a file starts as an image does."""
    with contextlib.suppress(ImageError, OSError), opened(path, path) as (file, _):
        return bool(SIGNATURES.match(file.read(MAGIC_BYTES)))
    return False


@contextlib.contextmanager
def opened(image: str | Encoded, name: str) -> Iterator[tuple[BinaryIO, int]]:
    """An open file and its size. A pipe is refused unopened, as opening one may never return."""
    if isinstance(image, Encoded):
        yield io.BytesIO(image.data), len(image.data)
        return
    with contextlib.ExitStack() as stack:
        try:
            status = os.stat(image)
            regular = stat.S_ISREG(status.st_mode)
            file = stack.enter_context(open(image, "rb")) if regular else None
        except OSError as error:
            message = f"{name} cannot be opened: {error.strerror}. Check the path."
            raise ImageError(message) from error
        if stat.S_ISDIR(status.st_mode):
            raise ImageError(
                f"{name} is a folder, not an image; rrfd.datasets.load_folder lists a folder's "
                "images."
            )
        if file is None:
            raise ImageError(f"{name} is a pipe or a device, not a file. Save the image to a file.")
        yield file, status.st_size


def read(image: str | Encoded | Image, name: str, indices: bool = False) -> Decoded:
    """Decode a file or a Pillow image.

    Parameters
    ----------
    image : str, Encoded or PIL.Image.Image
        A file's format comes from its content, not from its name.
    name : str
        What messages call the image.
    indices : bool, default False
        Give the numbers that a label image stores, not the colours that stand for them.

    Returns
    -------
    Decoded
        Sample values are as stored. A ``.npy`` file gives its array, mapped and unchecked.

    Raises
    ------
    ImageError
        If the file is missing, damaged, unsupported, ambiguous or past a limit.
    """
    with named_errors(name):
        if isinstance(image, str | Encoded):
            return _read_file(image, name, indices)
        check_size(image.height, image.width, 1, name)
        with _pillow_lock:
            if _closed_unread(image):
                raise ImageError(
                    f"{name} was closed before its pixels were read. Pass its path, or call "
                    "image.load() while it is open."
                )
            check_still(image, name)
            image.load()
            if image.format == "TIFF" or KEPT_TAGS in image.info:
                return from_loaded_tiff(image, name, indices)
            orientation = exif_orientation(image)
        return upright(*pillow_samples(image, indices), orientation)


@contextlib.contextmanager
def named_errors(name: str) -> Iterator[None]:
    """Turn a decoder's error into an ``ImageError`` that names the image."""
    try:
        yield
    except (ImageError, MemoryError, ImportError):
        raise
    except Exception as error:  # each decoder has its own errors
        cause = " ".join(str(error).split()) or type(error).__name__
        if isinstance(error, NotImplementedError) or _UNSUPPORTED.search(cause):
            raise ImageError(
                f"{name} is of a kind that is not supported ({cause}). Convert it to PNG or plain "
                "TIFF, or decode it yourself and pass the array."
            ) from error
        raise ImageError(
            f"{name} cannot be decoded ({cause}). It may be damaged or cut short; "
            "replace it or leave it out."
        ) from error


def _read_file(image: str | Encoded, name: str, indices: bool) -> Decoded:
    with opened(image, name) as (file, file_bytes):
        magic = file.read(MAGIC_BYTES)
        file.seek(0)
        if not magic:
            raise ImageError(f"{name} is empty; replace it or leave it out.")
        if magic.startswith(b"\x93NUMPY"):
            return Decoded(_read_npy(image), None, 0)
        if magic.startswith(TIFF_MAGIC):
            path = image if isinstance(image, str) else image.path
            return _with_mask_file(read_tiff(file, file_bytes, name, indices), path, name)
        if magic.startswith(JPEG2000_MAGIC):
            return read_jpeg2000(file, name)
        if magic.startswith(b"\xff\xd8\xff") and is_unusual_jpeg(file):
            return read_unusual_jpeg(file, name)
        header = open_with_pillow(file, magic, name)
        return read_with_pillow(header, file, file_bytes, name, indices)


def _read_npy(image: str | Encoded) -> Any:
    """The array, as a view of the file or of its bytes."""
    if isinstance(image, str):
        return np.load(image, mmap_mode="r", allow_pickle=False)
    file, npy = io.BytesIO(image.data), np.lib.format
    version = npy.read_magic(file)
    read_header = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
    shape, fortran, dtype = read_header(file)
    if dtype.hasobject:
        raise NotImplementedError("an array of Python objects")
    return np.ndarray(shape, dtype, image.data, file.tell(), order="F" if fortran else "C")


def mask_file(path: str | None, name: str) -> tuple[str, str] | None:
    """The path of the mask beside a TIFF, and what messages call it, if there is one."""
    if path is None or not os.path.isfile(path + MASK_SUFFIX):
        return None
    return path + MASK_SUFFIX, f"The {MASK_SUFFIX} file of {name}"


def _with_mask_file(decoded: Decoded, path: str | None, name: str) -> Decoded:
    if not (beside := mask_file(path, name)):
        return decoded
    marks = read(*beside).pixels
    mask = as_mask(marked_inside(marks), decoded.pixels.shape[:2], name)
    return decoded._replace(visible=intersect(decoded.visible, mask))
