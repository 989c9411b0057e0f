"""Decoding JPEG 2000, and the JPEGs that Pillow refuses: deep ones, huge ones and JPEG-LS."""

import io
import math
import struct
from typing import BinaryIO, NamedTuple

import numpy as np

from .decoded import (
    ORIENTATION_TAG,
    Decoded,
    check_header,
    is_on_or_off,
    opaque,
    rgb_from_cmyk,
    upright,
)
from .pillow_files import pillow_samples

JPEG2000_MAGIC = (b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP  ")

_CMYK = b"\x01\0\0\0\0\0\x0c"  # a colour box that names this space by its number
_EXIF_MARKER, _JPEG_LS_MARKER = 0xE1, 0xF7
_FRAME_MARKERS = {*range(0xC0, 0xD0), _JPEG_LS_MARKER} - {0xC4, 0xC8, 0xCC}


def read_jpeg2000(file: BinaryIO, name: str) -> Decoded:
    import imagecodecs
    from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile

    data = file.read()
    boxes = {b"jp2c": memoryview(data)} if data.startswith(JPEG2000_MAGIC[0]) else _boxes(data)
    header = _boxes(boxes.get(b"jp2h", b""))
    right, bottom, left, top, bands = struct.unpack_from(">8x4I16xH", boxes[b"jp2c"])
    layouts = set(struct.iter_unpack("3B", boxes[b"jp2c"][42 : 42 + 3 * bands]))
    shape, bits = (bottom - top, right - left, bands), max(one[0] % 128 + 1 for one in layouts)
    check_header(shape, math.prod(shape) * math.ceil(bits / 8), len(data), name)

    # Only Pillow reads bands that differ in depth or resolution, and knows a grey palette.
    if b"pclr" in header or len(layouts) > 1:
        if bits > 8 or bands > 4:
            raise NotImplementedError("deep JPEG 2000 whose bands differ in depth or resolution")
        return upright(*pillow_samples(Jpeg2KImageFile(io.BytesIO(data))), None)

    samples, white = np.atleast_3d(imagecodecs.jpeg2k_decode(data, planar=False)), 2**bits - 1
    colour_space = bytes(header.get(b"colr", b""))
    roles = struct.iter_unpack(">3H", header.get(b"cdef", b"")[2:])
    alpha = next((band for band, role, _ in roles if role in (1, 2)), None)
    if alpha is not None:
        alpha = bands - 1 if bands in (2, 4) else alpha  # OpenJPEG puts the colours first
    elif bands in (2, 4) and b"cdef" not in header and colour_space != _CMYK:
        # Many programs declare no alpha, and a bare codestream cannot.
        last = samples[..., -1]
        alpha = bands - 1 if is_on_or_off(last, white) and last.any() else None
    visible = None
    if alpha is not None:
        visible = opaque(samples, alpha, white, name)
        samples = np.delete(samples, alpha, axis=2)
    if colour_space == _CMYK:
        samples = rgb_from_cmyk(samples, white)
    return upright(samples, visible, None, white)


def _boxes(data: bytes | memoryview) -> dict[bytes, memoryview]:
    """The contents of the first box of each type, at one level of a JP2 file."""
    rest = memoryview(data)
    boxes: dict[bytes, memoryview] = {}
    while len(rest) >= 16 or (len(rest) >= 8 and rest[3] != 1):
        (length, kind), start = struct.unpack_from(">I4s", rest), 8
        if length == 1:
            (length,), start = struct.unpack_from(">Q", rest, start), 16
        end = length or len(rest)
        boxes.setdefault(kind, rest[start:end])
        rest = rest[max(end, start) :]
    return boxes


def is_unusual_jpeg(file: BinaryIO) -> bool:
    """Whether Pillow would refuse it, or warn of its size by a setting that is the host's."""
    from PIL.Image import MAX_IMAGE_PIXELS

    frame = _frame_of(file)
    return frame is not None and (
        frame.bits != 8
        or frame.marker == _JPEG_LS_MARKER
        or frame.height * frame.width > (MAX_IMAGE_PIXELS or math.inf)
    )


class _Frame(NamedTuple):
    marker: int
    bits: int
    height: int
    width: int
    bands: int
    offset: int
    exif: slice  # of the file


def _frame_of(file: BinaryIO) -> _Frame | None:
    """The frame's header, if sound markers lead to it. The file is left at its start."""
    at, exif, frame = 2, slice(0), None
    while frame is None:
        file.seek(at)
        if len(head := file.read(10)) < 10 or head[0] != 0xFF:
            break
        end = at + 1 if head[1] == 0xFF else at + 2 + int.from_bytes(head[2:4])  # or a fill byte
        if head[1] in _FRAME_MARKERS:
            frame = _Frame._make((head[1], *struct.unpack(">BHHB", head[4:]), at, exif))
        elif head[1] == _EXIF_MARKER and head.startswith(b"Exif", 4):
            exif = slice(at + 4, end)
        at = end
    file.seek(0)
    return frame


def read_unusual_jpeg(file: BinaryIO, name: str) -> Decoded:
    import imagecodecs
    from PIL.Image import Exif

    frame, data, exif = _frame_of(file), file.read(), Exif()
    assert frame is not None
    marker, bits, height, width, bands, at, _ = frame
    exif.load(data[frame.exif])
    if bands > 3:  # their colours would come out as inks
        raise NotImplementedError(f"{bits}-bit JPEG of {bands} bands")
    shape = (height, width, bands)
    check_header(shape, math.prod(shape) * math.ceil(bits / 8), len(data), name)
    if data.rfind(b"\xff\xd9") < at:  # libjpeg would fill the rest with grey
        raise ValueError("it has no end marker")
    decode = imagecodecs.jpegls_decode if marker == _JPEG_LS_MARKER else imagecodecs.jpeg_decode
    return upright(np.atleast_3d(decode(data)), None, exif.get(ORIENTATION_TAG), 2**bits - 1)
