"""The reports of maps: of one scene, and of a segmenter on a test set."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._io.previews import ThinnedMap
from .._io.raster import Raster
from .._io.sources import Source
from .._learn.classification_report import match_labels
from .._learn.segmentation_report import SegmentationReport
from .._learn.segmenter import PixelClassifier
from .._scenes.drawing import pieces
from .._scenes.strokes import read_labels
from .._utils.errors import ImageError
from .._utils.text import Row
from .._utils.types import Codes, Floats
from . import limits
from .classes import class_sections
from .page import Page, short_names
from .pictures import Jpeg, class_colours, css_colours, encode, resampled, tinted, view, with_map

_WRONG = np.array([1, 0.85, 0])


def write_map_report(
    page: Page,
    raster: Raster,
    thinned: ThinnedMap,
    numbers: NDArray[Any],
    labels: NDArray[Any],
    pixels: Codes,
    slices: int,
) -> None:
    """``pixels`` counts each class's over all the slices. The first slice is the one shown."""
    colours, palette = view(raster, limits.SCENE), class_colours(len(labels))
    page.write(
        "map",
        image=encode(colours, limits.SCENE),
        mapped=encode(with_map(colours, thinned.codes, palette), limits.SCENE),
        shape=raster.shape,
        slices=slices,
        numbers=numbers.tolist(),
        labels=labels.tolist(),
        colours=css_colours(palette),
        pixels=pixels,
        shares=pixels / max(1, pixels.sum()),
        by_share=np.argsort(-pixels, kind="stable")[: limits.TABLE_ROWS].tolist(),
    )


class LabelledScenes(NamedTuple):
    """A test set, with what draws its maps again."""

    model: PixelClassifier
    unlabelled: int | None
    images: Sequence[Source]
    label_images: Sequence[Source]
    names: Sequence[str]
    n_jobs: int | None


def write_segmenter_report(
    page: Page, report: SegmentationReport, scenes: LabelledScenes, result: Row
) -> None:
    """``result`` is what the command prints."""
    palette, accuracies = class_colours(len(report.classes)), report.accuracies
    order = np.argsort(accuracies, kind="stable")[: np.sum(~np.isnan(accuracies))]
    page.write(
        "segmenter",
        **class_sections(report),
        result=result,
        iou=report.iou,
        colours=css_colours(palette),
        names=short_names(scenes.names),
        measured=len(order),
        maps=[(row, _panels(scenes, row, report.classes, palette)) for row in order[: limits.MAPS]],
    )


def _panels(
    scenes: LabelledScenes, row: int, classes: NDArray[Any], palette: Floats
) -> Sequence[Jpeg | None]:
    """An image: plain, under its labels, under its map, and with the wrong pixels marked."""
    try:
        raster = scenes.model.open(scenes.images[row])
        labels = Raster.open(scenes.label_images[row], indices=True)
        truth, found = (ThinnedMap(raster.shape, 2 * limits.PANEL.side) for _ in range(2))
        for box, codes, inside in pieces(scenes.model.drawing(raster, "indices"), scenes.n_jobs):
            found.add(box, codes, inside)
            values, labelled = read_labels(labels, box, scenes.unlabelled)
            labelled &= True if inside is None else inside
            numbers, places = np.unique(values[labelled], return_inverse=True)
            true_codes = np.zeros(values.shape, np.int32)
            true_codes[labelled] = match_labels(classes, numbers)[1][places]
            truth.add(box, true_codes, labelled)
        colours = view(raster, limits.PANEL)
    except ImageError:
        return [None] * 4
    wrong = resampled((truth.codes >= 0) & (truth.codes != found.codes), colours.shape)
    panels = (
        colours,
        *(with_map(colours, thinned.codes, palette) for thinned in (truth, found)),
        tinted(colours, _WRONG, 0.8 * wrong),
    )
    return [encode(panel, limits.PANEL) for panel in panels]
