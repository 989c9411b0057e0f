"""Writing a file so that it appears whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from .types import StrPath


def check_writable(path: StrPath) -> Path:
    """Return the file that ``path`` leads to, if it can be replaced."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise ValueError(f"{os.fspath(path)} is not a regular file; give the name of a file.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {os.fspath(path)}: its folder does not exist.")
    if not os.access(target.parent, os.W_OK):
        raise PermissionError(f"Cannot write {os.fspath(path)}: its folder is read-only.")
    return target


@contextmanager
def atomic_write(path: StrPath) -> Iterator[IO[bytes]]:
    """Open a file that replaces ``path`` only once it is whole and on disk."""
    target = check_writable(path)
    partial = target.with_name(f".{os.urandom(16).hex()}.partial")
    try:
        with open(partial, "xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, target)
    finally:
        partial.unlink(missing_ok=True)
