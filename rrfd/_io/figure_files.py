"""Writing a matplotlib figure to a file."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._utils.outputs import write_output
from .._utils.types import StrPath
from .marks import MARK, MARKED, pillow_mark

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_VECTOR_FORMATS = ("pdf", "svg", "svgz", "eps", "ps")
_UNMARKED_FORMATS = ("pgf", "raw", "rgba")


def check_figure_path(path: StrPath) -> str:
    """Return the format that the path's suffix names, if matplotlib writes it."""
    from matplotlib.backend_bases import FigureCanvasBase

    format, known = Path(path).suffix[1:].lower() or "png", FigureCanvasBase.filetypes
    if format not in known:
        raise ValueError(f"{path} must end in a figure's suffix: .{', .'.join(sorted(known))}.")
    return format


def write_figure(figure: "Figure", path: StrPath, force: bool) -> None:
    format = check_figure_path(path)
    with write_output(path, MARKED, force) as file:
        figure.savefig(file, format=format, dpi=120, **_mark(format))


def _mark(format: str) -> dict[str, Any]:
    """The options with which ``savefig`` marks a file of this format."""
    if format in _VECTOR_FORMATS:
        return {"metadata": {"Creator": MARK}}
    return {} if format in _UNMARKED_FORMATS else {"pil_kwargs": pillow_mark(format)}
