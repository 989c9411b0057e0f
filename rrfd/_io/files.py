"""Image files and Pillow images as a viewer shows them, at full depth.

The decoders are imported where they are used, so that ``import rrfd`` stays quick.
"""

from __future__ import annotations

import contextlib
import io
import os
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import numpy as np

from .._utils.errors import ImageError
from .arrays import check_size
from .decoded import Decoded, upright
from .pillow_files import (
    FORMATS,
    check_still,
    exif_orientation,
    open_with_pillow,
    pillow_samples,
    read_with_pillow,
)
from .tiff_files import read_tiff, tiff_alpha

if TYPE_CHECKING:
    from PIL.Image import Image

_TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

# A Pillow image reads and seeks its file lazily, and may appear twice in one batch.
_pillow_lock = threading.Lock()


class Encoded(NamedTuple):
    """The bytes of an image file that has no path."""

    data: bytes


def undecoded(image: Image) -> str | Encoded | None:
    """Return the file behind a Pillow image that is still just as ``Image.open`` left it.

    Reading that file keeps the depth that Pillow would drop, and still works after the caller
    has closed the image.
    """
    if not getattr(image, "tile", None) or image.format not in FORMATS:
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
            check_still(image, name)
            image.load()
            orientation = exif_orientation(image)
        if image.format == "TIFF" and image.mode in ("LA", "RGBA"):
            tiff_alpha(np.asarray(image), len(image.mode) - 1, 255, name)
        return upright(*pillow_samples(image), orientation)


@contextlib.contextmanager
def _named_errors(name: str) -> Iterator[None]:
    """Turn a decoder's or the system's error into an ``ImageError`` that names the image."""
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
        return read_tiff(file, file_bytes, name)
    return read_with_pillow(open_with_pillow(file, magic, name), file, file_bytes, name)
