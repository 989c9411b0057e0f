"""Measuring fitted estimators on test sets."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._io.sources import sources
from .._learn.classification_report import ClassificationReport, report_labels
from .._learn.detection_report import DetectionReport, measure_detector
from .._learn.segmentation_report import SegmentationReport, measure_segmenter
from .._utils.types import Floats
from .labels import checked_column
from .segmenter import paired_sources


def evaluate_classifier(classifier: Any, images: Any, labels: Any) -> ClassificationReport:
    """Measure a classifier on a test set, with its own threads and progress bar.

    Parameters
    ----------
    classifier : RRFDClassifier or sklearn.pipeline.Pipeline
        A fitted classifier. An image that it rejects is wrong, unless its true label is
        ``unknown_label``.
    images : collection of images, or Descriptors
        Ones that it was not fitted to.
    labels : array of shape (images,)
        The class of each. Text such as ``"3"`` matches the class 3. Images of a class that the
        classifier does not know count as wrong.

    Returns
    -------
    ClassificationReport
        Accuracy, recall and precision, the confusion matrix, and each image's answer.

    Examples
    --------
    >>> classifier = rrfd.RRFDClassifier().fit(*rrfd.demo.views(5, half=0))
    >>> report = evaluate_classifier(classifier, *rrfd.demo.views(4, half=1))
    >>> report.confusion.sum(axis=1).tolist()
    [4, 4, 4]
    """
    answers, probabilities = answers_of(classifier, images)
    if not len(answers):
        raise ValueError("There are no images; give at least one to test on.")
    labels = checked_column(labels, "labels", np.zeros(len(answers), bool))
    return report_labels(classifier.classes_, labels, answers, probabilities)


def answers_of(classifier: Any, images: Any) -> tuple[NDArray[Any], Floats]:
    """A classifier's labels, and their probabilities, which are NaN if it has none."""
    if hasattr(classifier, "predict_with_probability"):
        labels, probabilities = classifier.predict_with_probability(images)
        return labels, probabilities
    labels = classifier.predict(images)
    return labels, np.full(len(labels), np.nan)


def evaluate_segmenter(
    segmenter: Any, images: Any, labels: Any, *, masks: Any = None, nodata: float | None = None
) -> SegmentationReport:
    """Measure a segmenter on the labelled pixels of a test set, a tile at a time.

    Parameters
    ----------
    segmenter : Segmenter
        A fitted segmenter. Its ``unlabelled``, threads and progress bar are used.
    images : collection of images, or one image
        Ones that it was not fitted to.
    labels : collection of label images, or one
        As in ``Segmenter.fit``. Pixels of a class that the segmenter does not know count as wrong.
    masks : collection of arrays of bool, optional
        One for each image, or None; True inside.
    nodata : float, optional
        A pixel value of the images that stands for outside the mask.

    Returns
    -------
    SegmentationReport
        IoU, accuracy, recall and precision, and the confusion matrix, of the pooled pixels.
    """
    options = segmenter.unlabelled, segmenter.n_jobs, segmenter.progress
    scenes, label_images = paired_sources(images, labels, masks, nodata)
    return measure_segmenter(segmenter._model, scenes, label_images, *options)


def evaluate_detector(
    detector: Any, images: Any, faulty: ArrayLike, outlines: Any = None
) -> DetectionReport:
    """Measure a defect detector on a test set, with its own threshold, threads and progress bar.

    Parameters
    ----------
    detector : DefectDetector
        A fitted detector.
    images : collection of images
        Good and faulty ones that it was not fitted to.
    faulty : array of bool, of shape (images,)
        Which are faulty.
    outlines : collection, optional
        For each image, None or an image that is bright on its faulty pixels. The figures for pixels
        leave out the faulty images that have none.

    Returns
    -------
    DetectionReport
        AUROC and average precision for images and for pixels, with recall and false alarms.
    """
    given, faulty = list(sources(images)), np.asarray(faulty)
    outlines = [None] * len(given) if outlines is None else list(outlines)
    if faulty.dtype != bool or faulty.shape != (len(given),) or len(outlines) != len(given):
        raise ValueError(
            f"There are {len(given)} images; give True or False for each as faulty, and any "
            "outlines as an image or None for each."
        )
    options = detector.n_jobs, detector.progress
    return measure_detector(detector._model, detector.threshold_, given, faulty, outlines, *options)
