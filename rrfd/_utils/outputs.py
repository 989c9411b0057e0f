"""What an output may replace. Every file that rrfd writes is opened by ``write_output``."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, NamedTuple

from .atomic import atomic_write, check_writable
from .types import StrPath


class Replaceable(NamedTuple):
    """The files that an output replaces unasked: what messages call one, and a test for it."""

    name: str
    matches: Callable[[Path], bool]


def check_output(path: StrPath, replaceable: Replaceable, force: bool | None) -> None:
    """Refuse a path that cannot be written, or whose file would be a loss.

    ``force`` is None where the user has no such option.
    """
    target = check_writable(path)
    # An empty file is no loss, and is what mktemp and tempfile hand over.
    if not force and target.exists() and target.stat().st_size and not replaceable.matches(target):
        fix = "remove the file" if force is None else "give --force (in Python, force=True)"
        raise FileExistsError(
            f"{os.fspath(path)} exists and is not {replaceable.name}, so rrfd will not overwrite "
            f"it. Choose another name, or {fix}."
        )


def check_apart(outputs: Sequence[StrPath], inputs: Iterable[StrPath]) -> None:
    """Refuse outputs that are inputs, or each other, under whatever names."""
    named: dict[object, StrPath] = {}
    for path in outputs:
        if (identity := _identity(path)) in named:
            raise ValueError(
                f"The outputs {os.fspath(named[identity])} and {os.fspath(path)} would overwrite "
                "each other; rename one."
            )
        named[identity] = path
    existing = {identity: path for identity, path in named.items() if os.path.exists(path)}
    for path in inputs if existing else ():
        if output := existing.get(_identity(path)):
            raise ValueError(
                f"Writing {os.fspath(output)} would overwrite the input {os.fspath(path)}; "
                "choose another name."
            )


def write_output(
    path: StrPath, replaceable: Replaceable, force: bool | None
) -> AbstractContextManager[IO[bytes]]:
    """Open a file that appears whole or not at all, if ``check_output`` allows it."""
    check_output(path, replaceable, force)
    return atomic_write(path)


def _identity(path: StrPath) -> object:
    """A value that all the names of one file share, be they links or other spellings."""
    real = os.path.realpath(path)
    if not os.path.exists(real):
        return os.path.normcase(real)
    status = os.stat(real)
    return status.st_dev, status.st_ino
