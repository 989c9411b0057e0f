"""Measuring a segmenter against label images, a tile at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .._io.raster import Raster
from .._io.sources import Source
from .._scenes.drawing import pieces
from .._scenes.strokes import check_class_count, check_label_size, read_labels
from .._utils.blas import single_threaded_blas
from .._utils.progress import Progress, counted
from .._utils.threads import run
from .._utils.types import Codes, Floats
from .classification_report import check_some_known, match_labels
from .confusion import ClassFigures, count_confusion
from .segmenter import PixelClassifier


@dataclass(frozen=True, eq=False)
class SegmentationReport(ClassFigures):
    """How a segmenter did on the labelled pixels. A figure is NaN where they cannot give it.

    Parameters
    ----------
    classes : ndarray of int
        The model's class numbers, and then any others in the label images.
    confusion : ndarray of int, of shape (classes, classes)
        The pixels of each true class (a row) with each answer (a column), over all the images.
    class_images : ndarray of int, of shape (classes,)
        How many images have pixels of each class.
    accuracies : ndarray of shape (images,)
        The share of each image's labelled pixels that are right.
    """

    class_images: Codes
    accuracies: Floats

    @property
    def iou(self) -> Floats:
        """For each class, the intersection of its true and its mapped pixels over their union."""
        counts = self.confusion
        return self._right_over(counts.sum(axis=0) + counts.sum(axis=1) - counts.diagonal())

    @property
    def mean_iou(self) -> float:
        """The mean IoU of the classes that the test set holds."""
        return float(self.iou[self.class_images > 0].mean())


def measure_segmenter(
    model: PixelClassifier,
    images: Sequence[Source],
    label_images: Sequence[Source],
    unlabelled: int | None,
    n_jobs: int | None,
    progress: Progress,
) -> SegmentationReport:
    known = model.classes.tolist()

    def measure(row: int) -> dict[int, Codes]:
        """For each number in a label image, how many of its pixels got each answer."""
        labels, found = Raster.open(label_images[row], indices=True), dict[int, Codes]()
        for number, counts in _by_tile(model, model.open(images[row]), labels, unlabelled, n_jobs):
            found[number] = found.get(number, 0) + counts
            check_class_count(len(found), labels.name)
        return found

    totals: dict[int, Codes] = {}
    holders, accuracies = Counter[int](), np.full(len(images), np.nan)
    with single_threaded_blas():
        measured = counted(run(measure, range(len(images)), n_jobs), progress, len(images), "image")
        for row, found in enumerate(measured):
            totals |= {number: totals.get(number, 0) + counts for number, counts in found.items()}
            check_class_count(len(totals), label_images[row].name)
            holders.update(list(found))
            if found:
                right = sum(found[number][k] for k, number in enumerate(known) if number in found)
                accuracies[row] = right / np.sum(list(found.values()))
    if not totals:
        raise ValueError("The label images hold no class inside the images' masks; label some.")
    classes, codes = match_labels(model.classes, np.array(list(totals)))
    check_some_known(classes, codes, len(known))
    confusion = np.zeros((len(classes), len(classes)), np.intp)
    confusion[codes, : len(known)] = list(totals.values())
    class_images = np.array([holders[number] for number in classes.tolist()])
    return SegmentationReport(classes, confusion, class_images, accuracies)


def _by_tile(
    model: PixelClassifier,
    image: Raster,
    labels: Raster,
    unlabelled: int | None,
    n_jobs: int | None,
) -> Iterator[tuple[int, Codes]]:
    """Each number in each tile, and the counts of its answers. Only labelled tiles are mapped."""
    check_label_size(labels, image)
    drawing, known = model.drawing(image, "indices"), len(model.classes)
    for core in drawing.grid.cores():
        values, labelled = read_labels(labels, drawing.grid.covered(core), unlabelled)
        if not labelled.any():
            continue
        (piece,) = pieces(drawing, n_jobs, core)
        labelled &= True if piece.inside is None else piece.inside
        numbers = np.unique(truth := values[labelled])
        check_class_count(len(numbers), labels.name)
        size = max(known, len(numbers))
        counts = count_confusion(numbers.searchsorted(truth), piece.values[labelled], size)
        yield from zip(map(int, numbers), counts[:, :known], strict=False)
