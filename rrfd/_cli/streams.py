"""The standard streams, any of which may be closed, full, or left by its reader."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from .._utils.text import printable

# In the order of their descriptors. That of stdout cannot be written, as a lost result is an error.
_STAND_INS = ("stdin", os.O_RDONLY, "r"), ("stdout", os.O_RDONLY, "w"), ("stderr", os.O_WRONLY, "w")


def prepare_streams() -> None:
    """Stand in for closed streams, lest an output file get a descriptor that libraries print to."""
    for name, flags, mode in _STAND_INS:
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, flags), mode))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


@contextmanager
def printing() -> Iterator[None]:
    """Flush what the block prints, so that a failure is raised here and not at Python's exit."""
    try:
        try:
            yield
        except SystemExit:  # as --help ends
            sys.stdout.flush()
            raise
        sys.stdout.flush()
    except OSError as error:
        _discard(sys.stdout)
        raise type(error)(f"Cannot write to stdout: {error.strerror}.") from error


def tell(message: str) -> None:
    """Print a line on stderr. Work goes on if nobody can hear it."""
    try:
        print(printable(message), file=sys.stderr, flush=True)
    except OSError:
        _discard(sys.stderr)


def _discard(stream: TextIO) -> None:
    """Send the rest of a stream nowhere, with what its buffer still holds."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())
