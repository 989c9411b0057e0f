"""Keeping each item of a stream as it was when it came.

Streams are read ahead, and a camera may refill one buffer or rewrite one file for every frame.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
import sys
import time
from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from .._utils.errors import ImageError
from . import files
from .pillow_files import is_pillow

_FIRST_BYTES = 1 << 25  # a stream's first files are copied however old they are
_CLOCK_SLACK = 2.0  # seconds; some file systems round their times


@dataclass(frozen=True)
class SeenFile(os.PathLike[str]):
    """A path from a stream, with the file's version then, and its bytes if they were copied."""

    given: str
    path: str
    version: tuple[int, int]
    data: bytes | None = field(repr=False)

    def __fspath__(self) -> str:
        return self.given

    __str__ = __fspath__

    def content(self, name: str) -> str | files.Encoded:
        """What to decode. A file that has changed, and was not copied, is refused."""
        if self.data is not None:
            return files.Encoded(self.data, self.path)
        if os.path.exists(self.path) and file_version(os.stat(self.path)) != self.version:
            raise ImageError(
                f"{name} was rewritten before it could be read. Give each frame its own file, or "
                "pass arrays."
            )
        return self.path

    def digest(self, name: str) -> str:
        """A hash of the content, which does not depend on whether it was copied."""
        content = self.content(name)
        with files.opened(content, name) as (file, _):
            return hashlib.file_digest(cast(Any, file), "sha256").hexdigest()


class Snapshots:
    """A collection whose items are copied as they come, if they might change later."""

    def __init__(self, items: Iterable[Any]) -> None:
        self._items = items
        self._started = time.time()
        self._file_bytes = 0

    def __iter__(self) -> Iterator[Any]:
        # Pillow's own iterator seeks one image to each frame, so it says which frame is meant.
        frames = getattr(sys.modules.get("PIL.ImageSequence"), "Iterator", ())
        if isinstance(self._items, frames):
            return (frame.copy() for frame in self._items)
        return map(self._snapshot, self._items)

    def _snapshot(self, item: Any) -> Any:
        # What cannot be copied is passed on, and opening it gives the error with its name.
        with contextlib.suppress(OSError, ValueError, TypeError, RuntimeError):
            if isinstance(item, str | os.PathLike):
                return item if isinstance(item, SeenFile) else self._see(os.fsdecode(item))
            if is_pillow(item):
                return files.detached(item)
            if isinstance(item, np.memmap) and not item.flags.writeable and item.filename:
                return np.array(item) if self._may_change(os.stat(item.filename)) else item
            if isinstance(item, list | memoryview) or hasattr(item, "__array__"):
                return np.asanyarray(item).copy(order="K")
        return item

    def _see(self, name: str) -> SeenFile | str:
        path = os.path.realpath(name)  # a link or the working folder may change too
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return name
        if not self._may_change(status):
            return SeenFile(name, path, file_version(status), None)
        with open(path, "rb") as file:
            return SeenFile(name, path, file_version(status), file.read())

    def _may_change(self, status: os.stat_result) -> bool:
        """Whether to copy a file: if it is among the first, or was written as the stream ran.

        The others are left on disk, so that a large folder need not fit in memory.
        """
        first = self._file_bytes < _FIRST_BYTES and status.st_size < 4 * _FIRST_BYTES
        self._file_bytes += status.st_size
        return first or max(status.st_mtime, status.st_ctime) > self._started - _CLOCK_SLACK


class SizedSnapshots(Snapshots):
    """The same, for a collection that knows its length."""

    def __len__(self) -> int:
        return len(cast(Sized, self._items))


def file_version(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns
