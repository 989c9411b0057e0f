"""Names for values, the same in every process and under every version of the libraries."""

import hashlib
from collections.abc import Iterator
from numbers import Number
from typing import Any

import numpy as np


def digest(value: object) -> str:
    """32 hexadecimal digits for plain values and arrays, in any nest of tuples."""
    total = hashlib.sha256()
    for piece in _pieces(value):
        total.update(piece)
    return total.hexdigest()[:32]


def _pieces(value: object) -> Iterator[Any]:
    """Bytes that no other value gives. An array gives its elements row by row, however stored."""
    if isinstance(value, tuple):
        yield b"("
        for item in value:
            yield from _pieces(item)
        yield b")"
    elif value is None or isinstance(value, str | bytes | Number):
        yield f"{value!a},".encode()
    elif isinstance(value, np.ma.MaskedArray):
        yield from _pieces((value.data, np.ma.getmaskarray(value)))
    else:
        array = np.ascontiguousarray(value)
        yield f"[{array.dtype.str}{array.shape}]".encode()
        yield array
