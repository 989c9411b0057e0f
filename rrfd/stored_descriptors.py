"""Descriptors in files: one file, or a folder of shards that opens as one collection."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import archive
from .descriptors import (
    Descriptors,
    as_rows,
    common_channels,
    empty_columns,
    row_bytes,
    usual_depth,
)
from .errors import FormatError
from .limits import MAX_CHANNELS, check_result_size
from .settings import Settings, check_count

MANIFEST = "manifest.rrfd"

Packed = tuple[dict[str, Any], dict[str, Any]]  # a header and arrays


def pack_descriptors(descriptors: Descriptors, prefix: str = "") -> Packed:
    header = {
        "settings": asdict(descriptors.settings),
        "channels": descriptors.channels,
        "grid_shape": descriptors.grid_shape,
    }
    return header, {prefix + name: column for name, column in descriptors.columns.items()}


def unpack_descriptors(
    reader: archive.Reader, header: dict[str, Any], prefix: str = ""
) -> Descriptors:
    settings, channels = Settings(**header["settings"]), stored_channels(header)
    columns = {
        name: reader.array(
            prefix + name, like.dtype.kind, f"{prefix}images", *like.shape[1:]
        ).astype(like.dtype, copy=False)
        for name, like in empty_columns(settings, channels, (0,)).items()
    }
    grid = header["grid_shape"] and (int(header["grid_shape"][0]), int(header["grid_shape"][1]))
    return Descriptors(settings, channels, columns, grid)


def stored_channels(header: dict[str, Any]) -> int:
    if check_count("channels", header["channels"]) > MAX_CHANNELS:
        raise ValueError("it has too many channels")
    return int(header["channels"])


def save_descriptors(descriptors: Descriptors, path: archive.StrPath) -> None:
    header, arrays = pack_descriptors(descriptors)
    archive.write(path, {"kind": "descriptors", **header}, arrays)


class Shard(NamedTuple):
    name: str
    images: int
    channels: int
    depth: int


def read_shard(path: Path, verify: bool) -> Descriptors:
    with archive.read(path, mmap=True) as reader:
        if verify and reader.zip.testzip():
            raise ValueError("its checksum is wrong")
        return unpack_descriptors(reader, reader.header)


def write_manifest(folder: Path, settings: Settings, shards: list[Shard]) -> None:
    common_channels([shard.channels for shard in shards] or [1])
    header = {"kind": "shards", "settings": asdict(settings), "shards": shards}
    archive.write(folder / MANIFEST, header, {})


class ShardedDescriptors(Descriptors):
    """A collection that stays on disk. Indexing reads only the shards that it needs."""

    def __init__(self, folder: Path, settings: Settings, shards: list[Shard]) -> None:
        self.folder, self.settings, self.shards, self.grid_shape = folder, settings, shards, None
        self.channels = common_channels([shard.channels for shard in shards] or [1])
        self.starts = np.cumsum([0, *(shard.images for shard in shards)])
        self.verified: set[int] = set()

    @classmethod
    def open(cls, folder: Path) -> "ShardedDescriptors":
        if not (folder / MANIFEST).exists():
            raise FormatError(
                f"{folder} is a folder with no {MANIFEST}. If rrfd.distributed.describe was "
                "writing it, run that again to finish; otherwise give the path of a saved file."
            )
        with archive.read(folder / MANIFEST) as reader:
            shards = [Shard(*fields) for fields in reader.header["shards"]]
            for shard in shards:
                check_count("images", shard.images)
                stored_channels(shard._asdict())
                if shard.depth not in (0, 8, 16):
                    raise ValueError("a shard has no known depth")
                if Path(shard.name).name != shard.name or not (folder / shard.name).is_file():
                    raise ValueError(f"its shard {shard.name} is missing")
            return cls(folder.resolve(), Settings(**reader.header["settings"]), shards)

    @property
    def columns(self) -> dict[str, NDArray[Any]]:  # type: ignore[override]
        return self[:].columns

    @property
    def depth(self) -> int:
        return usual_depth([shard.depth for shard in self.shards], np.diff(self.starts))

    @property
    def nbytes(self) -> int:
        return len(self) * row_bytes(self.settings, self.channels)

    def __len__(self) -> int:
        return int(self.starts[-1])

    def __getitem__(self, index: Any) -> Descriptors:
        rows = self._rows(as_rows(index))
        size = len(rows) * row_bytes(self.settings, self.channels)
        check_result_size(size, f"{len(rows)} descriptors", "take a slice at a time")
        columns = empty_columns(self.settings, self.channels, (len(rows),))
        owners = np.searchsorted(self.starts, rows, "right") - 1
        for owner in np.unique(owners).tolist():
            part = self._shard(owner)[rows[owners == owner] - self.starts[owner]]
            for name, column in part.with_channels(self.channels).columns.items():
                if name in columns:
                    columns[name][owners == owner] = column
        return Descriptors(self.settings, self.channels, columns)

    def radon_only(self) -> Descriptors:
        return ShardedDescriptors(self.folder, replace(self.settings, local=False), self.shards)

    def around(self, rows: slice) -> tuple["ShardedDescriptors", slice]:
        """The fewest shards that hold these rows, and where the rows lie in them."""
        first, last = np.searchsorted(self.starts, [rows.start, rows.stop - 1], "right") - 1
        few = ShardedDescriptors(self.folder, self.settings, self.shards[first : last + 1])
        few.channels = self.channels
        return few, slice(rows.start - self.starts[first], rows.stop - self.starts[first])

    def _rows(self, index: slice | NDArray[Any]) -> NDArray[Any]:
        if isinstance(index, slice):
            return np.arange(*index.indices(len(self)))
        np.broadcast_to(False, len(self))[index]  # NumPy's own check of the index
        return np.flatnonzero(index) if index.dtype == bool else index % len(self)

    def _shard(self, number: int) -> Descriptors:
        path = self.folder / self.shards[number].name
        shard = read_shard(path, verify=number not in self.verified)
        if (
            len(shard) != self.shards[number].images
            or replace(shard.settings, local=self.settings.local) != self.settings
        ):
            raise FormatError(
                f"{path} is not the shard that {MANIFEST} lists; describe the images again."
            )
        self.verified.add(number)
        return shard
