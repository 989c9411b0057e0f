"""The container of saved files: an uncompressed .npz with a JSON header. See docs/files.md."""

import json
import math
import os
import re
import struct
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from tokenize import TokenError
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from .._features.recipes import RECIPES, Recipe
from .._utils.errors import FormatError
from .._utils.outputs import Replaceable, write_output
from .._utils.types import StrPath

FORMAT = 1

_ALIGNMENT = 64  # of each member in the file; .npy keeps the same for its data
_PADDING_FIELD = 0xD935  # the ZIP extra field that aligns a member

# How every saved file starts: the first member, and the first fields of the JSON in it.
_START = re.compile(
    rb'PK.{28}header\.npy.*?\{"format": \d+, "recipe": \d+, "kind": "([\w ]+)"', re.DOTALL
)

# What zipfile, NumPy and json raise on damaged bytes, and our own code on a wrong header.
_DAMAGE_ERRORS = (
    *(zipfile.BadZipFile, EOFError, OSError, RuntimeError, struct.error, SyntaxError, TokenError),
    *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
)


class State(NamedTuple):
    """What a file holds: the recipe that made it, values for its JSON header, and arrays."""

    recipe: Recipe
    header: dict[str, Any]
    arrays: dict[str, Any]


def kind_of(path: StrPath) -> str | None:
    """A saved file's kind, even if it is newer or damaged further on. None for any other file."""
    with open(path, "rb") as file:
        match = _START.match(file.read(512))
    return match[1].decode() if match else None


def saved(name: str, *kinds: str) -> Replaceable:
    """The saved files of these kinds, which messages call ``name``."""
    return Replaceable(name, lambda path: kind_of(path) in kinds)


_ANY_SAVED = Replaceable("an rrfd file", lambda path: kind_of(path) is not None)


def write(path: StrPath, kind: str, state: State, force: bool = False) -> None:
    header = {"format": FORMAT, "recipe": state.recipe.number, "kind": kind, **state.header}
    text = json.dumps(header, default=lambda x: x.item())
    members = {"header": np.frombuffer(text.encode(), np.uint8), **state.arrays}
    with write_output(path, _ANY_SAVED, force) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in members.items():
            info = _aligned(f"{name}.npy", file.tell())
            with archive.open(info, "w", force_zip64=True) as member:
                npy.write_array(member, np.asarray(array, order="C"), (1, 0), allow_pickle=False)


def _aligned(name: str, offset: int) -> zipfile.ZipInfo:
    """A member that starts at ``offset``, padded so that its data is aligned."""
    info = zipfile.ZipInfo(name)
    # The fixed header, the name, this field without its padding, and the ZIP64 field.
    padding = -(offset + 30 + len(name.encode()) + 6 + 20) % _ALIGNMENT
    info.extra = struct.pack("<HHH", _PADDING_FIELD, 2 + padding, _ALIGNMENT) + bytes(padding)
    return info


class Reader:
    """An open file whose versions are known to this release."""

    def __init__(self, file: IO[bytes], name: str, mmap: bool) -> None:
        self.file, self.name, self.mmap = file, name, mmap
        self.zip = zipfile.ZipFile(file)
        self.sizes: dict[str, int] = {}
        members = self.zip.infolist()
        if any(member.compress_type != zipfile.ZIP_STORED for member in members):
            raise ValueError("it is compressed")
        if sum(member.file_size for member in members) > os.fstat(file.fileno()).st_size:
            raise ValueError("it declares more data than it holds")
        self.header: dict[str, Any] = json.loads(
            self.array("header", "u", "#", mmap=False).tobytes()
        )
        for what, known in (("format", [FORMAT]), ("recipe", list(RECIPES))):
            if self.header[what] > max(known):
                raise FormatError(
                    f"{name} has {what} version {self.header[what]}, and this release of rrfd "
                    f"knows only up to {max(known)}; upgrade rrfd."
                )
            if self.header[what] not in known:
                raise ValueError(f"it has no known {what} version")
        self.recipe = RECIPES[self.header["recipe"]]

    def array(
        self, name: str, kinds: str, *shape: int | str, mmap: bool | None = None
    ) -> NDArray[Any]:
        """Read an array, checking it first.

        ``kinds`` are the dtype kinds allowed. A name in ``shape`` stands for one size throughout
        the file.
        """
        info = self.zip.getinfo(f"{name}.npy")
        with self.zip.open(info) as member:
            if npy.read_magic(member) != (1, 0):
                raise ValueError(f"{name} is not in .npy format 1.0")
            found, fortran, dtype = npy.read_array_header_1_0(member)
            start = member.tell()
            wanted = [
                size if isinstance(size, int) else self.sizes.setdefault(size, seen)
                for size, seen in zip(shape, found, strict=True)
            ]
            if (
                list(found) != wanted
                or fortran
                or dtype.kind not in kinds
                or start + math.prod(found) * dtype.itemsize != info.file_size
                or not dtype.itemsize
            ):
                raise ValueError(f"{name} is {dtype} of shape {found}, which does not fit")
            if (self.mmap if mmap is None else mmap) and 0 not in found:
                offset = self._data_offset(info) + start
                # BLAS cannot use an older file's unaligned arrays, so a model's are read instead.
                # Descriptors may not fit in memory, and are used a few at a time.
                if offset % dtype.alignment == 0 or self.header["kind"] == "descriptors":
                    return np.memmap(self.file, dtype, "r", offset, found)
            member.seek(0)
            array: NDArray[Any] = npy.read_array(member, allow_pickle=False)  # checks the CRC
        if dtype.kind == "f" and not np.isfinite(array).all():
            raise ValueError(f"{name} holds NaN or infinity")
        return array

    def _data_offset(self, info: zipfile.ZipInfo) -> int:
        """Where a member's data starts: after its 30-byte header, its name and its extra field."""
        self.file.seek(info.header_offset + 26)
        return int(info.header_offset + 30 + sum(struct.unpack("<HH", self.file.read(4))))


@contextmanager
def read(path: StrPath, mmap: bool = False) -> Iterator[Reader]:
    """Open a saved file. Whatever then goes wrong in making sense of it is a ``FormatError``."""
    if os.path.exists(path) and not os.path.isfile(path):  # opening a pipe may never return
        raise FormatError(f"{os.fspath(path)} is not a regular file; give one from rrfd.save.")
    with open(path, "rb") as file:
        try:
            yield Reader(file, os.fspath(path), mmap)
        except FormatError:
            raise
        except _DAMAGE_ERRORS as error:
            raise FormatError(
                f"{os.fspath(path)} is damaged, or was not written by rrfd.save ({error}); "
                "restore it from a copy, or make it again."
            ) from error
