"""The index in a file: its transformer, its names and its vectors."""

from typing import Any

from ..._learn.index import Index
from ..archive import Reader, State
from ..registry import Kind
from .transformer import pack_vectoriser, unpack_vectoriser


def _pack(index: Index, parameters: dict[str, Any] | None) -> State:
    recipe, header, _ = pack_vectoriser(index.vectoriser, parameters)
    return State(recipe, header | {"names": index.names}, {"vectors": index.vectors})


def _unpack(reader: Reader) -> Index:
    vectoriser, names = unpack_vectoriser(reader), list(map(str, reader.header["names"]))
    return Index(vectoriser, reader.array("vectors", "f", len(names), len(vectoriser.names)), names)


KIND = Kind(Index, _pack, _unpack)
