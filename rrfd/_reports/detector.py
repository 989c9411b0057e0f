"""The reports of a defect detector: on parts that it inspected, and on a test set."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import binary_dilation

from .._io.sources import Source
from .._learn.confusion import ClassFigures
from .._learn.detector import Detector
from .._scenes.drawing import Drawing, pieces
from .._utils.errors import ImageError
from .._utils.text import Row
from .._utils.types import Codes, Floats, Mask
from . import limits
from .classes import class_sections
from .page import Page, short_names
from .pictures import Jpeg, encode, tinted, view

_BARS = 40
_RAMP = np.array([(1, 0.9, 0.2), (1, 0.5, 0), (0.85, 0, 0.1)])  # usual, the threshold, and beyond
_OUTLINE = np.array([0, 0.9, 1])


class Inspection(NamedTuple):
    """Parts and their scores, with what draws their heat maps again."""

    detector: Detector
    threshold: float
    images: Sequence[Source]
    names: Sequence[str]
    scores: Floats
    n_jobs: int | None


def write_inspection_report(page: Page, inspection: Inspection, defects: Sequence[int]) -> None:
    """``defects`` counts those of each part."""
    scores, names = inspection.scores, short_names(inspection.names)
    order, called = np.argsort(-scores, kind="stable"), scores > inspection.threshold
    page.write(
        "inspection",
        **_scores(inspection, called),
        names=names,
        defects=defects,
        faulty=called.sum(),
        parts=_parts(inspection, order[: limits.PARTS]),
        listed=order[: limits.TABLE_ROWS],
    )


def write_detector_report(
    page: Page, inspection: Inspection, faulty: Mask, figures: ClassFigures, result: Row
) -> None:
    """``figures`` are of the classes good and faulty, and ``result`` is what the command prints."""
    order = np.argsort(-inspection.scores, kind="stable")
    called, faulty_in_order = inspection.scores[order] > inspection.threshold, faulty[order]
    missed, alarms = order[faulty_in_order & ~called][::-1], order[called & ~faulty_in_order]
    found, each = order[called & faulty_in_order], limits.PARTS // 3
    page.write(
        "detector",
        **class_sections(figures),
        **_scores(inspection, faulty),
        names=short_names(inspection.names),
        result=result,
        missed=_parts(inspection, missed[:each]),
        alarms=_parts(inspection, alarms[:each]),
        found=_parts(inspection, found[:each]),
    )


def _scores(inspection: Inspection, faulty: Mask) -> dict[str, Any]:
    """The scores, and their histogram on a logarithmic axis that has an edge at the threshold."""
    threshold = inspection.threshold
    logs = np.log(np.maximum(inspection.scores / threshold, 1e-2))
    low, high = logs.min(initial=-0.1), logs.max(initial=0.1)
    width = (high - low) / (_BARS - 2)
    below = int(-low / width) + 1
    bars = (np.ceil(logs / width).astype(np.intp) - 1 + below).clip(0, _BARS - 1)
    counts = [np.bincount(bars[some], minlength=_BARS) for some in (~faulty, faulty)]
    histogram = {
        "counts": np.array(counts),
        "below": below,
        "ends": threshold * np.exp(width * np.array([-below, _BARS - below])),
    }
    return {"scores": inspection.scores, "threshold": threshold, "histogram": histogram}


def _parts(inspection: Inspection, rows: Codes) -> list[tuple[int, Jpeg | None, Jpeg | None]]:
    return [(row, *_pictures(inspection, inspection.images[row])) for row in rows]


def _pictures(inspection: Inspection, image: Source) -> tuple[Jpeg | None, Jpeg | None]:
    """A part, plain and under its heat map. The threshold sets the colours, so parts compare."""
    detector, threshold = inspection.detector, inspection.threshold
    try:
        colours = view(raster := detector.open(image), limits.PANEL)
        heat = pooled_heat(detector.inspector.drawing(raster), colours.shape, inspection.n_jobs)
    except ImageError:
        return None, None
    level, over = (heat - 1) / max(threshold - 1, 1e-3), heat > threshold
    tint = np.dstack([np.interp(level, (0.4, 1, 2), channel) for channel in _RAMP.T])
    heated = tinted(colours, tint, np.interp(level, (0.25, 1), (0, 0.6)))
    heated[binary_dilation(over, iterations=2) & ~over] = _OUTLINE
    return encode(colours, limits.PANEL), encode(heated, limits.PANEL)


def pooled_heat(drawing: Drawing, shape: tuple[int, ...], n_jobs: int | None) -> Floats:
    """A heat map in a smaller shape. Each block keeps its highest heat, lest a pinhole be lost."""
    pooled, sides = np.zeros(shape[:2]), drawing.grid.raster.shape
    for box, heat, inside in pieces(drawing, n_jobs):
        heat, places = heat if inside is None else np.where(inside, heat, 0), []
        for axis, side in enumerate(box):
            blocks = np.arange(side.start, side.stop) * shape[axis] // sides[axis]
            place, starts = np.unique(blocks, return_index=True)
            heat = np.maximum.reduceat(heat, starts, axis)
            places.append(place)
        pooled[np.ix_(*places)] = np.maximum(pooled[np.ix_(*places)], heat)
    return pooled
