"""The transformer in a file: a header alone."""

from typing import Any

from ..._learn.vectoriser import Vectoriser
from ..archive import Reader, State
from ..fields import pack_embedding, unpack_embedding
from ..registry import Kind


def pack_vectoriser(vectoriser: Vectoriser, parameters: dict[str, Any] | None) -> State:
    header = {
        "parameters": (parameters or {}) | vectoriser.parameters,
        "embedding": pack_embedding(vectoriser.embedding),
        "alpha": vectoriser.alpha,
    }
    return State(vectoriser.embedding.recipe, header, {})


def unpack_vectoriser(reader: Reader) -> Vectoriser:
    downscale, alpha = reader.header["parameters"]["downscale"], bool(reader.header.get("alpha"))
    return Vectoriser(unpack_embedding(reader), downscale, alpha)


KIND = Kind(Vectoriser, pack_vectoriser, unpack_vectoriser)
