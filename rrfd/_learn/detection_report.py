"""Measuring a detector on images whose defects are known."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._io.raster import Raster
from .._io.sources import Source, source
from .._scenes.defects import highest
from .._scenes.drawing import pieces
from .._utils.blas import single_threaded_blas
from .._utils.errors import ImageError
from .._utils.progress import Progress, counted
from .._utils.threads import run
from .._utils.types import Floats, Mask
from .detector import Detector
from .ranking import heat_counts, ranking, score_counts


class DetectionReport(NamedTuple):
    """How a detector did on a test set. A figure is NaN where the set cannot give it.

    Parameters
    ----------
    image_auroc : float
        The chance that a faulty image scores above a good one.
    image_average_precision : float
        The area under the images' curve of precision against recall.
    pixel_auroc : float
        As ``image_auroc``, for the pooled pixels.
    pixel_average_precision : float
        As ``image_average_precision``, for the pooled pixels.
    recall : float
        The share of the faulty images that score above the threshold.
    false_alarms : float
        That of the good images.
    scores : ndarray of shape (images,)
        Each image's score.
    """

    image_auroc: float
    image_average_precision: float
    pixel_auroc: float
    pixel_average_precision: float
    recall: float
    false_alarms: float
    scores: Floats


def measure_detector(
    detector: Detector,
    threshold: float,
    images: list[Source],
    faulty: Mask,
    outlines: list[Any],
    n_jobs: int | None,
    progress: Progress,
) -> DetectionReport:
    """``outlines`` has the image of each one's faulty pixels, or None."""
    no_pixels = heat_counts(np.empty(0, np.float32), np.empty(0, bool))

    def measure(row: int) -> tuple[float, Floats]:
        raster, outline = detector.open(images[row]), outlines[row]
        truth = None if outline is None else _faulty_pixels(outline, raster)
        score, counts = -math.inf, no_pixels
        for piece in pieces(detector.inspector.drawing(raster), n_jobs):
            score = max(score, highest(piece))
            if truth is not None or not faulty[row]:
                marks = np.zeros(piece.values.shape, bool) if truth is None else truth[piece.box]
                inside = ... if piece.inside is None else piece.inside
                counts = counts + heat_counts(piece.values[inside], marks[inside])
        return score, counts

    scores, pixels = np.empty(len(images)), no_pixels.copy()
    with single_threaded_blas():
        measured = counted(run(measure, range(len(images)), n_jobs), progress, len(images), "image")
        for row, (score, counts) in enumerate(measured):
            scores[row] = score
            pixels += counts
    alarms = (scores[some] > threshold for some in (faulty, ~faulty))
    recall, false_alarms = (float(some.mean()) if some.size else math.nan for some in alarms)
    by_image, by_pixel = ranking(score_counts(scores, faulty)), ranking(pixels)
    return DetectionReport(*by_image, *by_pixel, recall, false_alarms, scores)


def _faulty_pixels(outline: Any, raster: Raster) -> Mask:
    """Where an outline is over half its highest value, so that soft edges and JPEG do no harm."""
    given = source(outline, name=f"The outline of {raster.name}")
    marks, visible, _ = given.load()
    if marks.shape[:2] != raster.shape[:2]:
        raise ImageError(
            f"{given.name} has shape {marks.shape[:2]}; it must be {raster.shape[:2]} too."
        )
    strength = marks.max(axis=2) * (1 if visible is None else visible)
    return np.asarray(strength > strength.max() / 2)
