"""Saving and loading, with no pickle."""

from pathlib import Path
from typing import Any

from . import archive
from .descriptors import Descriptors
from .stored_descriptors import ShardedDescriptors, save_descriptors, unpack_descriptors


def save(obj: object, path: archive.StrPath) -> None:
    """Write descriptors, a fitted classifier or transformer, or an index to one file.

    The file appears whole or not at all; an interrupted save leaves the old one as it was.
    The path is used as it is given. ``.rrfd`` is the usual extension.
    """
    if isinstance(obj, Descriptors):
        save_descriptors(obj, path)
        return
    from .stored_models import pack  # imports scikit-learn

    archive.write(path, *pack(obj))


def load(path: archive.StrPath, mmap: bool = False) -> Any:
    """Read what :func:`save` wrote, or a folder of shards. No code in the file is ever run.

    Parameters
    ----------
    path : path
    mmap : bool
        Map descriptors and an index's vectors instead of reading them. Their checksums are then
        not verified. Shards are always mapped, and each is verified when it is first used.

    Raises
    ------
    FormatError
        If the file is damaged, or needs a newer release.
    """
    if Path(path).is_dir():
        return ShardedDescriptors.open(Path(path))
    with archive.read(path, mmap) as reader:
        if reader.header["kind"] == "shards":
            return ShardedDescriptors.open(Path(path).parent)
        if reader.header["kind"] == "descriptors":
            return unpack_descriptors(reader, reader.header)
        from .stored_models import unpack  # imports scikit-learn

        return unpack(reader)
