"""A folder of descriptor files that opens as one collection, by its manifest."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._features.descriptors import Descriptors, as_rows, empty_columns, row_bytes
from ..._features.settings import Settings
from ..._io.channels import DEPTHS, common_channels, usual_depth
from ..._utils.checks import check_count
from ..._utils.errors import FormatError
from ..._utils.limits import check_result_size
from ..._utils.types import Mask
from .. import archive
from ..archive import Reader, State
from ..fields import check_channels, unpack_descriptors, unpack_settings
from ..registry import Kind

MANIFEST = "manifest.rrfd"
ANY_MANIFEST = archive.saved("a manifest of shards", "shards")


class Shard(NamedTuple):
    """What the manifest says of one file."""

    name: str
    images: int
    channels: int
    depth: int


def read_shard(path: Path, verify: bool) -> Descriptors:
    with archive.read(path, mmap=True) as reader:
        if verify and reader.zip.testzip():
            raise ValueError("its checksum is wrong")
        return unpack_descriptors(reader, reader.header)


def write_manifest(folder: Path, settings: Settings, shards: list[Shard], force: bool) -> None:
    common_channels([shard.channels for shard in shards] or [1])
    header = {"settings": settings.stored, "shards": shards}
    archive.write(folder / MANIFEST, "shards", State(settings.recipe, header, {}), force)


class ShardedDescriptors(Descriptors):
    """A collection that stays on disk. Indexing reads only the shards that it needs."""

    def __init__(self, folder: Path, settings: Settings, shards: list[Shard]) -> None:
        self.folder, self.settings, self.shards, self.grid_shape = folder, settings, shards, None
        self.channels = common_channels([shard.channels for shard in shards] or [1])
        self.starts = np.cumsum([0, *(shard.images for shard in shards)])
        self.verified: set[int] = set()

    @property
    def columns(self) -> dict[str, NDArray[Any]]:  # type: ignore[override]
        return self[:].columns

    @property
    def _depth(self) -> int:
        return usual_depth([shard.depth for shard in self.shards], np.diff(self.starts))

    def __len__(self) -> int:
        return int(self.starts[-1])

    def __getitem__(self, index: Any) -> Descriptors:
        rows = self._rows(as_rows(index))
        size = len(rows) * row_bytes(self.settings, self.channels)
        check_result_size(size, f"{len(rows)} descriptors", "take a slice at a time")
        columns = empty_columns(self.settings, self.channels, (len(rows),))
        picked = Descriptors(self.settings, self.channels, columns)
        owners = np.searchsorted(self.starts, rows, "right") - 1
        for owner in np.unique(owners).tolist():
            part = self._shard(owner)[rows[owners == owner] - self.starts[owner]]
            picked._write(owners == owner, part)
        return picked

    def _blank(self) -> Mask:
        return np.zeros(len(self), bool)  # only windows can be blank, and shards hold images

    def _radon_only(self) -> Descriptors:
        return ShardedDescriptors(self.folder, replace(self.settings, local=False), self.shards)

    def _around(self, rows: slice) -> tuple["ShardedDescriptors", slice]:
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
        """Map one shard and check it against the manifest; its checksum, on first use only."""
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


def manifest_of(folder: Path) -> Path:
    if not (folder / MANIFEST).exists():
        raise FormatError(
            f"{folder} is a folder with no {MANIFEST}. If rrfd.distributed.describe was "
            "writing it, run that again to finish; otherwise give the path of a saved file."
        )
    return folder / MANIFEST


def _unpack(reader: Reader) -> ShardedDescriptors:
    folder = Path(reader.name).parent
    shards = [Shard(*fields) for fields in reader.header["shards"]]
    for shard in shards:
        check_count("images", shard.images)
        check_channels(shard.channels)
        if shard.depth not in DEPTHS:
            raise ValueError("a shard has no known depth")
        if Path(shard.name).name != shard.name or not (folder / shard.name).is_file():
            raise ValueError(f"its shard {shard.name} is missing")
    return ShardedDescriptors(folder.resolve(), unpack_settings(reader, reader.header), shards)


KIND = Kind(ShardedDescriptors, None, _unpack)
