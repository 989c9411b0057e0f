"""The kinds of object that can be saved, and saving and loading them as plain models."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

from .._utils.types import StrPath
from . import archive
from .archive import Reader, State

# A file's "kind", and the module in ``kinds`` that defines it. A module is imported only when it is
# needed, so descriptors load without SciPy.
_MODULES = {
    "descriptors": "descriptors",
    "shards": "shards",
    "transformer": "transformer",
    "index": "index",
    "classifier": "classifier",
    "paper classifier": "paper",
    "segmenter": "segmenter",
    "detector": "detector",
}


class Kind(NamedTuple):
    """How objects of one type become a file's state, and come back.

    ``pack`` takes the object and the parameters of the estimator that wraps it, if any. A kind
    that ``save`` never writes has none.
    """

    type: type
    pack: Callable[[Any, Any], State] | None
    unpack: Callable[[Reader], Any]


def _kind(name: str) -> Kind:
    kind: Kind = import_module(f".kinds.{_MODULES[name]}", __package__).KIND
    return kind


def save_plain(model: object, path: StrPath, parameters: Any = None, force: bool = False) -> None:
    """Write descriptors or a model of ``_learn``, with its estimator's parameters if it has one."""
    for name in _MODULES:
        kind = _kind(name)
        if kind.pack and isinstance(model, kind.type):
            archive.write(path, name, kind.pack(model, parameters), force)
            return
    raise TypeError(f"{type(model).__name__} is no kind of object that can be saved.")


def unpack(reader: Reader) -> Any:
    """The descriptors or the plain model that an open file holds."""
    return _kind(reader.header["kind"]).unpack(reader)


def load_plain(path: StrPath) -> tuple[Any, Any]:
    """Read a model of ``_learn`` and its estimator's parameters, without importing scikit-learn."""
    with archive.read(path) as reader:
        return unpack(reader), reader.header.get("parameters")
