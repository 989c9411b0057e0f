"""Filling a template and writing it, so that users' text stays text."""

import math
import os
import platform
from collections.abc import Sequence
from datetime import date
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import __version__
from .._io.marks import MARK, REPORT
from .._utils.outputs import write_output
from .._utils.text import Row, clipped
from .._utils.types import StrPath
from . import limits

if TYPE_CHECKING:
    from jinja2 import Environment

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "pillow", "tifffile")


class Page(NamedTuple):
    """What every report has. ``skipped`` counts the files that could not be used."""

    path: StrPath
    force: bool | None
    title: str
    settings: Row
    skipped: int = 0

    def write(self, template: str, **content: Any) -> None:
        versions = {"rrfd": __version__, "Python": platform.python_version()}
        versions |= {name: version(name) for name in _LIBRARIES}
        filled = _environment().get_template(f"{template}.html")
        html = filled.render(page=self, versions=versions, today=date.today(), **content)
        with write_output(self.path, REPORT, self.force) as file:
            file.write(html.encode())


def short_names(paths: Sequence[str]) -> list[str]:
    """The paths without the folders that they share, which say only where the files were kept."""
    shared = os.path.commonprefix(list(paths))  # noqa: RUF071
    start = max(shared.rfind("/"), shared.rfind(os.sep)) + 1
    return [path[start:] for path in paths]


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_text,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": _percent, "counted": _counted, "thousands": "{:,}".format}
    environment.globals |= {"mark": MARK, "limits": limits}
    return environment


def _as_text(value: object) -> object:
    """Every value that a template prints comes through here, so none can be long or unprintable."""
    return value if hasattr(value, "__html__") else clipped(value, limits.NAME_LENGTH)


def _percent(share: float) -> str:
    """Only all is 100 %, and only none is 0 %."""
    if math.isnan(share):
        return "–"
    return f"{100 * (share if share in (0, 1) else np.clip(share, 0.001, 0.999)):.1f}%"


def _counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
