"""The mark by which rrfd knows its own maps, figures and reports.

It stands in the field where a format names the program that made the file, and is looked for only
there: a document that includes one of rrfd's figures is not rrfd's.
"""

import gzip
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from .._utils.outputs import Replaceable

MARK = "rrfd output"

_SOFTWARE_TAG = 305  # in TIFF and EXIF
_HEAD_BYTES = 1024
_TAIL_BYTES = 1 << 20  # a PDF's information is followed by 20 bytes for each of its objects


def pillow_mark(format: str) -> dict[str, Any]:
    """The options with which Pillow's ``save`` marks a file of this format, such as "png"."""
    from PIL.Image import Exif
    from PIL.PngImagePlugin import PngInfo

    if format == "png":
        text = PngInfo()
        text.add_text("Software", MARK)
        return {"pnginfo": text}
    if format == "gif":
        return {"comment": MARK}
    exif = Exif()
    exif[_SOFTWARE_TAG] = MARK
    return {"exif": exif.tobytes()}


def is_marked(path: Path) -> bool:
    """Whether a file has the mark. Its format comes from its content, and no pixel is decoded."""
    with open(path, "rb") as file:
        start = file.read(8)
        file.seek(0)
        read = next((read for magic, read in _READERS if start.startswith(magic)), _photo_maker)
        try:
            return read(file) in (MARK, MARK.encode())
        except Exception:  # each library has its own errors for a damaged or unknown file
            return False


MARKED = Replaceable("a map or figure with rrfd's mark", is_marked)


def _is_report(path: Path) -> bool:
    with open(path, "rb") as file:
        return _html_maker(file) == MARK.encode()


REPORT = Replaceable("a report of rrfd's", _is_report)


def _png_maker(file: IO[bytes]) -> object:
    from PIL.PngImagePlugin import PngImageFile  # Image.open would refuse a large map

    return PngImageFile(file).info.get("Software")


def _tiff_maker(file: IO[bytes]) -> object:
    from tifffile import TiffFile

    with TiffFile(file) as tiff:
        return tiff.pages.first.software


def _photo_maker(file: IO[bytes]) -> object:
    from PIL import Image

    with Image.open(file, formats=["JPEG", "GIF", "WEBP", "AVIF"]) as image:
        if image.format == "GIF":
            return image.info.get("comment")
        return image.getexif().get(_SOFTWARE_TAG)


def _pdf_maker(file: IO[bytes]) -> object:
    """The creator in the last object, where matplotlib puts the document's information."""
    file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
    return _found(rb"/Creator \((.*?)\)", file.read().rpartition(b" 0 obj")[2])


def _postscript_maker(file: IO[bytes]) -> object:
    return _found(rb"%%Creator: (.*)", file.read(_HEAD_BYTES))


def _svg_maker(file: IO[bytes] | gzip.GzipFile) -> object:
    return _found(rb"<dc:creator>\s*<cc:Agent>\s*<dc:title>(.*?)<", file.read(_HEAD_BYTES))


def _html_maker(file: IO[bytes]) -> object:
    """The generator, if it opens the page. A page that quotes or embeds a report has it later."""
    opening = rb'\A<!DOCTYPE html>\s*<html[^>]*>\s*<head>\s*<meta name="generator" content="(.*?)"'
    return _found(opening, file.read(_HEAD_BYTES))


def _found(pattern: bytes, text: bytes) -> bytes | None:
    match = re.search(pattern, text)
    return match[1] if match else None


# How a format's files start, and what reads the name of the program that made one.
_READERS: list[tuple[bytes | tuple[bytes, ...], Callable[[IO[bytes]], object]]] = [
    (b"\x89PNG", _png_maker),
    ((b"II", b"MM"), _tiff_maker),
    (b"%PDF", _pdf_maker),
    (b"%!PS", _postscript_maker),
    (b"<?xml", _svg_maker),
    (b"<!DOC", _html_maker),
    (b"\x1f\x8b", lambda file: _svg_maker(gzip.GzipFile(fileobj=file))),
]
