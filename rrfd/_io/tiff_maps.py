"""Writing maps as a compressed TIFF, which GDAL reads with its classes."""

from collections.abc import Iterable, Iterator
from html import escape
from itertools import starmap
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from .._utils.text import printable
from .georeferencing import Tag
from .legends import Legend
from .marks import MARK
from .tiff_samples import NODATA_TAG

_TILE = 256
_MOST_IN_STRIPS = 1 << 25  # pixels
_COLOUR_TABLE_TAG = 320
_GDAL_METADATA_TAG = 42112
_CLASSIC_BYTES = 4_000_000_000  # under 4 GiB by more than compression can add


def write_tiff(
    file: IO[bytes],
    pages: Iterable[tuple[Iterator[NDArray[Any]], tuple[Tag, ...]]],
    shape: tuple[int, ...],
    legend: Legend,
) -> None:
    """Write (pages, height, width) numbers. Each page is its bands of rows, and its geo tags."""
    from tifffile import TiffWriter

    count, height, width = shape
    tags = _legend_tags(legend)
    padded = (height + -height % _TILE) * (width + -width % _TILE) * legend.dtype.itemsize
    size = count * (padded + sum(2 * len(tag[3]) for tag in tags))
    with TiffWriter(file, bigtiff=size > _CLASSIC_BYTES) as tiff:
        for bands, geo_tags in pages:
            # Plain ImageJ reads no tiles, so a micrograph's map is in strips.
            tiled = bool(geo_tags) or height * width > _MOST_IN_STRIPS
            tiff.write(
                _tiles(bands, height) if tiled else np.concatenate(list(bands)),
                shape=(height, width),
                dtype=legend.dtype,
                # GDAL applies the colour table even so, and image libraries still give numbers.
                photometric="minisblack",
                tile=(_TILE, _TILE) if tiled else None,
                compression="zlib",
                software=MARK,
                metadata=None,
                extratags=[(*tag, False) for tag in (*tags, *geo_tags)],
                maxworkers=1,
            )


def _legend_tags(legend: Legend) -> list[Tag]:
    tags: list[Tag] = [(NODATA_TAG, "s", 0, str(legend.nodata))]
    if (table := legend.colour_table()) is not None:
        tags.append((_COLOUR_TABLE_TAG, "H", table.size, table.ravel()))
    if legend.names:
        items = "".join(starmap(_class_item, legend.names.items()))
        tags.append((_GDAL_METADATA_TAG, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>".encode()))
    return tags


def _class_item(number: int, name: str) -> str:
    text = escape(escape(printable(name), quote=False), quote=False)  # GDAL unescapes it twice
    return f'<Item name="CLASS_{number}" sample="0">{text}</Item>'


def _tiles(bands: Iterator[NDArray[Any]], height: int) -> Iterator[NDArray[Any]]:
    """Cut bands of rows of any height into the file's tiles."""
    rows: list[NDArray[Any]] = []
    done = 0
    for band in bands:
        while len(band):
            room = _TILE - done % _TILE
            rows.append(band[:room].copy())  # a view would keep all of the band alive
            done, band = done + len(rows[-1]), band[room:]
            if done % _TILE == 0 or done == height:
                row, rows = np.concatenate(rows), []
                yield from np.split(row, range(_TILE, row.shape[1], _TILE), axis=1)
        del band  # before the next one is drawn
