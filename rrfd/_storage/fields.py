"""The parts that several kinds of file share, each packed and checked in one place."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._features.descriptors import Descriptors, empty_columns
from .._features.embedding import Embedding
from .._features.settings import Settings
from .._utils.checks import check_count
from .._utils.limits import MAX_CHANNELS
from .archive import Reader

Packed = tuple[dict[str, Any], dict[str, Any]]  # values for the header, and arrays


def pack_descriptors(descriptors: Descriptors, prefix: str = "") -> Packed:
    header = {
        "settings": descriptors.settings.stored,
        "channels": descriptors.channels,
        "grid_shape": descriptors.grid_shape,
    }
    return header, {prefix + name: column for name, column in descriptors.columns.items()}


def unpack_descriptors(reader: Reader, header: dict[str, Any], prefix: str = "") -> Descriptors:
    settings, channels = unpack_settings(reader, header), check_channels(header["channels"])
    columns = {
        name: reader.array(
            prefix + name, like.dtype.kind, f"{prefix}images", *like.shape[1:]
        ).astype(like.dtype, copy=False)
        for name, like in empty_columns(settings, channels, (0,)).items()
    }
    grid = header["grid_shape"] and (int(header["grid_shape"][0]), int(header["grid_shape"][1]))
    return Descriptors(settings, channels, columns, grid)


def unpack_settings(reader: Reader, header: dict[str, Any]) -> Settings:
    return Settings(**header["settings"], recipe=reader.recipe)


def check_channels(channels: Any) -> int:
    if check_count("channels", channels) > MAX_CHANNELS:
        raise ValueError("it has too many channels")
    return int(channels)


def pack_embedding(embedding: Embedding) -> dict[str, Any]:
    return {"channels": embedding.channels, **embedding.parameters, "depth": embedding.depth}


def unpack_embedding(reader: Reader) -> Embedding:
    check_channels(reader.header["embedding"]["channels"])
    return Embedding(**reader.header["embedding"], recipe=reader.recipe)


def pack_labels(classes: NDArray[Any]) -> Packed:
    """Pack the classes. Objects, as pandas gives, become a plain array to avoid pickle."""
    boxed = classes.dtype == object
    return {"boxed_labels": boxed}, {"classes": np.array(classes.tolist()) if boxed else classes}


def unpack_labels(reader: Reader) -> NDArray[Any]:
    classes = reader.array("classes", "UbiufSM", "classes", mmap=False)
    if len(classes) < 2:
        raise ValueError("it has too few classes")
    return classes.astype(object) if reader.header["boxed_labels"] else classes
