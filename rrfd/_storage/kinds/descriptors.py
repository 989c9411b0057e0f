"""Descriptors in one file."""

from ..._features.descriptors import Descriptors
from ..archive import State
from ..fields import pack_descriptors, unpack_descriptors
from ..registry import Kind

KIND = Kind(
    Descriptors,
    lambda descriptors, _: State(descriptors.settings.recipe, *pack_descriptors(descriptors)),
    lambda reader: unpack_descriptors(reader, reader.header),
)
