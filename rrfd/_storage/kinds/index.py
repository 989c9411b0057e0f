"""The index in a file: its transformer, its names and its vectors."""

from typing import Any

import numpy as np

from ..._learn.index import Index
from ..archive import Reader, State
from ..registry import Kind
from .transformer import pack_vectoriser, unpack_vectoriser


def _pack(index: Index, parameters: dict[str, Any] | None) -> State:
    recipe, header, _ = pack_vectoriser(index.vectoriser, parameters)
    blank = np.flatnonzero(np.isnan(index.vectors[:, 0])).tolist()  # files hold no NaN
    vectors = np.nan_to_num(index.vectors) if blank else index.vectors
    return State(recipe, header | {"names": index.names, "blank": blank}, {"vectors": vectors})


def _unpack(reader: Reader) -> Index:
    vectoriser, names = unpack_vectoriser(reader), list(map(str, reader.header["names"]))
    vectors = reader.array("vectors", "f", len(names), len(vectoriser.names))
    if blank := reader.header.get("blank"):
        vectors = np.array(vectors)
        vectors[list(map(int, blank))] = np.nan
    return Index(vectoriser, vectors, names)


KIND = Kind(Index, _pack, _unpack)
