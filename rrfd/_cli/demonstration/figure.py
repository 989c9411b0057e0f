"""The picture of the three jobs: above, what each model learned from; below, its answers."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import TABLEAU_COLORS, to_rgba_array
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ...demo import photographs
from ...plot import heat_map, texture_map
from .jobs import Shown

_COLOURS = list(TABLEAU_COLORS)  # in the order that texture_map gives them to classes
_GAP = 4  # pixels between tiles


def draw_jobs(classified: Shown, mapped: Shown, inspected: Shown) -> Figure:
    figure = Figure((10.5, 5.5))
    figure.set_layout_engine("none")
    grid = figure.add_gridspec(2, 3, left=0.01, right=0.99, bottom=0.02, top=0.87)
    grid.update(wspace=0.06, hspace=0.27)
    first, second, third = np.transpose(grid.subplots(squeeze=False))
    _draw_classes(classified, *first)
    _draw_map(mapped, *second)
    _draw_parts(inspected, *third)
    for (above, below), name, given, answer in [
        (first, "Classify", "from five images a class", "a label for each image"),
        (second, "Map", "from a few strokes", "a class for each pixel"),
        (third, "Inspect", "from good parts alone", "which are faulty, and where"),
    ]:
        above.set_title(given, size=13)
        below.set_title(f"↓\n{answer}", size=13)
        place = (0, 27), "axes fraction", "offset points"
        above.annotate(name, (0.5, 1), *place, ha="center", size=19, weight="bold")
        for panel in (above, below):
            panel.set_axis_off()
            panel.set_aspect("auto")
    return figure


def _draw_classes(job: Shown, above: Axes, below: Axes) -> None:
    colours = dict(zip(job.model.classes_, _COLOURS, strict=False))
    above.imshow(_sheet(job.training, 5), "gray")
    _tag(above, job.training, 5, [(5 * row, *pair) for row, pair in enumerate(colours.items())])
    test = job.test.reshape(3, -1, *job.test.shape[1:])[[1, 0, 2, 0, 2, 1], range(6)]  # two a class
    below.imshow(_sheet(test, 3), "gray")
    answers = enumerate(job.model.predict(test))
    _tag(below, test, 3, [(place, label, colours[label]) for place, label in answers])


def _draw_map(job: Shown, above: Axes, below: Axes) -> None:
    above.imshow(job.training, "gray")
    above.imshow(to_rgba_array(["none", *_COLOURS])[job.labels])
    indices = job.model.predict_map(job.test, output="indices")
    texture_map(job.test, indices, list(photographs()), ax=below)


def _draw_parts(job: Shown, above: Axes, below: Axes) -> None:
    above.imshow(_sheet(job.training[:15], 5), "gray")
    test = job.test[:6]
    heat = _sheet(np.array([job.model.anomaly_map(part) for part in test]), 3)
    whole = below.get_position(original=True)
    heat_map(_sheet(test, 3), heat, job.model.threshold_, ax=below)
    below.figure.axes[-1].remove()  # the colour bar, as the tags give the verdicts
    below.set_position(whole)
    verdicts = {1: ("good", "dimgray"), -1: ("faulty", "tab:red")}
    answers = enumerate(job.model.predict(test))
    _tag(below, test, 3, [(place, *verdicts[answer]) for place, answer in answers])


def _sheet(tiles: NDArray[Any], columns: int) -> NDArray[Any]:
    """Square tiles in rows, with masked gaps between them."""
    padded = np.pad(tiles.astype(float), ((0, 0), (0, _GAP), (0, _GAP)), constant_values=np.nan)
    sheet = np.block([list(row) for row in padded.reshape(-1, columns, *padded.shape[1:])])
    return np.ma.masked_invalid(sheet[:-_GAP, :-_GAP])


def _tag(
    panel: Axes, tiles: NDArray[Any], columns: int, tags: Iterable[tuple[int, str, str]]
) -> None:
    """Write on a sheet's tiles. Each tag is a tile's place, a text and a colour."""
    for place, text, colour in tags:
        y, x = np.multiply(divmod(place, columns), tiles.shape[1] + _GAP)
        box = {"color": colour, "pad": 2}
        offset = (3, -3), "data", "offset points"
        panel.annotate(text, (x, y), *offset, va="top", color="white", size=11, bbox=box)
