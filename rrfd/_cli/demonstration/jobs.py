"""The three jobs: each is fitted, and then measured on material that it has not seen."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import rrfd

from ..._utils.text import Row
from .material import Pixels, damaged, good_parts, mosaic, strokes_on


class Shown(NamedTuple):
    """What a model learned from, the model, what it was tested on, and how it did."""

    training: Pixels
    labels: NDArray[Any] | None
    model: Any
    test: Pixels
    figures: Row


def classify(method: str, n_jobs: int | None) -> Shown:
    (training, labels), (test, truth) = rrfd.demo.views(5, 0), rrfd.demo.views(50, 1)
    if method == "paper":
        model = rrfd.paper_classifier("median", n_jobs)
    else:
        model = rrfd.RRFDClassifier(n_jobs=n_jobs)
    figures = {
        "data": "turned, sheared, zoomed and darkened views of brick, grass and gravel",
        "method": method,
        "training_images": len(training),
        "test_images": len(test),
        "accuracy": float(model.fit(training, labels).score(test, truth)),
    }
    return Shown(training, labels, model, test, figures)


def map_scene(n_jobs: int | None, strokes_per_class: int = 4) -> Shown:
    (training, classes), (test, truth) = mosaic(0), mosaic(1)
    strokes = strokes_on(classes, strokes_per_class)
    segmenter = rrfd.Segmenter(n_jobs=n_jobs).fit([training], [strokes])
    report = rrfd.evaluation.evaluate_segmenter(segmenter, [test], [truth])
    figures = {
        "map_data": "simulated strokes on one mosaic of the three; tested on another",
        "map_strokes": strokes_per_class * len(segmenter.classes_),
        "map_accuracy": report.accuracy,
        "map_mean_iou": report.mean_iou,
    }
    return Shown(training, strokes, segmenter, test, figures)


def inspect(n_jobs: int | None) -> Shown:
    training, test = good_parts(0), good_parts(1)
    faulty = np.arange(len(test)) % 2 == 1
    test[faulty] = damaged(test[faulty])
    detector = rrfd.DefectDetector(n_jobs=n_jobs).fit(training)
    report = rrfd.evaluation.evaluate_detector(detector, test, faulty)
    figures = {
        "inspection_data": "tiles of gravel; half the tested ones have a simulated defect",
        "inspection_training_images": len(training),
        "inspection_test_images": len(test),
        "inspection_auroc": report.image_auroc,
        "inspection_recall": report.recall,
        "inspection_false_alarms": report.false_alarms,
    }
    return Shown(training, None, detector, test, figures)
