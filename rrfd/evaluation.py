"""Measuring accuracy on a labelled collection, with each image described once."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._estimators.auditing import audit
from ._estimators.base import set_everywhere
from ._estimators.classifier import RRFDClassifier
from ._estimators.index import TextureIndex
from ._estimators.labels import encode_groups, encode_labels
from ._estimators.measuring import (
    answers_of,
    evaluate_classifier,
    evaluate_detector,
    evaluate_segmenter,
)
from ._features.describing import as_descriptors, map_descriptors, settings_for_fit
from ._features.descriptors import Descriptors
from ._features.distances import pairwise_distances
from ._features.embedding import Embedding
from ._features.recipes import latest_recipe
from ._features.settings import Settings
from ._learn.audit import Audit
from ._learn.classification_report import ClassificationReport, report_answers
from ._learn.copy_counts import NearCopies, summarise_copies
from ._learn.detection_report import DetectionReport
from ._learn.likeness import looks_of, plain_embedding
from ._learn.near_copies import join_groups, near_copy_groups
from ._learn.paper import PAPER_ILLUMINATION, PAPER_PROJECTION, PAPER_SIGMA, check_kernel_options
from ._learn.segmentation_report import SegmentationReport
from ._learn.splits import Split, check_divisible, draw_splits, group_counts
from ._learn.training import blank_rows, indexable
from ._utils.blas import single_threaded_blas
from ._utils.checks import check_count
from ._utils.progress import Progress
from ._utils.threads import check_n_jobs, run, spans
from ._utils.types import Codes, Floats
from .paper import paper_classifier

__all__ = [
    "DEFAULT",
    "PAPER",
    "Audit",
    "ClassificationReport",
    "DetectionReport",
    "Evaluation",
    "Method",
    "SegmentationReport",
    "Split",
    "audit",
    "evaluate_classifier",
    "evaluate_detector",
    "evaluate_segmenter",
    "random_splits",
]

_PREDICTED_ROWS = 4096  # picking rows of descriptors copies them, so that is done a few at a time


@dataclass(frozen=True)
class Method:
    """A classifier and its options, for an :class:`Evaluation`.

    ``DEFAULT`` and ``PAPER`` are the two that come ready. :func:`dataclasses.replace` varies them.

    Parameters
    ----------
    paper : bool, default False
        Use :func:`rrfd.paper_classifier`, not :class:`rrfd.RRFDClassifier`.
    settings : Settings
        How images are described, as in ``Descriptors.settings``. They must include the local key
        for the paper's classifier too, as it is what recognises duplicates.
    illumination : {"gain", "affine", "none", "paper"}, default "gain"
        The change of light to ignore. Only the paper's classifier takes ``"paper"``.
    oriented : bool, default False
        Keep the texture's direction, in the default classifier.
    sigma : float or "median", default 55
        The width of the paper's kernel.
    """

    paper: bool = False
    settings: Settings = Settings(local=True)  # noqa: RUF009
    illumination: str = "gain"
    oriented: bool = False
    sigma: float | str = PAPER_SIGMA

    def __post_init__(self) -> None:
        if self.paper:
            check_kernel_options(self.illumination, self.sigma)
        else:
            Embedding(1, self.illumination, self.oriented)  # checks them

    def estimator(self, n_jobs: int | None = None) -> Any:
        """Build the classifier.

        Parameters
        ----------
        n_jobs : int, optional
            Threads to use; all cores by default.

        Returns
        -------
        RRFDClassifier or sklearn.pipeline.Pipeline
            Not yet fitted.
        """
        estimator = paper_classifier(self.sigma) if self.paper else RRFDClassifier()
        recipe = self.settings.recipe
        options = self.settings.arguments | {
            "recipe": None if recipe.number == latest_recipe().number else recipe.number,
            "illumination": self.illumination,
            "oriented": self.oriented,
        }
        return set_everywhere(estimator, **options, n_jobs=n_jobs)


DEFAULT = Method()
PAPER = Method(True, Settings(projection=PAPER_PROJECTION, local=True), PAPER_ILLUMINATION)


class Evaluation:
    """A labelled collection, described once for any number of splits.

    Images of one group never stand on both sides of a split, and exact duplicates are one group.
    Without ``groups``, so are near copies: mirrored, turned, slightly shifted or re-exposed. If
    those make up a whole class, it could not be split, so near copies are not grouped at all.
    Windows outside their mask are left out.

    Parameters
    ----------
    images : collection of images, or Descriptors
        Descriptors must have been made with ``method.settings``.
    labels : array of shape (images,)
        The class of each image.
    groups : array of shape (images,), optional
        The specimen that each image shows.
    method : Method, default DEFAULT
        The classifier to measure.
    n_jobs : int, optional
        Threads to use; all cores by default.
    progress : bool or callable, default False
        True shows a bar on stderr. A function is called with ``(done, total)``.

    Attributes
    ----------
    classes : ndarray
        The labels, sorted.
    codes : ndarray of int
        The position of each image's label in ``classes``.
    groups : ndarray of int
        The group of each image, once copies are joined.
    near_copies : int
        How many images were found to have a near copy; 0 if groups were given.
    single_specimen_classes : ndarray
        The classes that near copies would make one group. If there are any, copies may stand on
        both sides of a split, and the accuracy is that of recognising the same specimens.
    descriptors : Descriptors
        Those of the images.

    Examples
    --------
    >>> evaluation = Evaluation(*rrfd.demo.views(8, half=0))
    >>> evaluation.accuracies(evaluation.splits(5, count=2)).shape
    (2,)
    """

    def __init__(
        self,
        images: Any,
        labels: Any,
        groups: Any = None,
        method: Method = DEFAULT,
        n_jobs: int | None = None,
        progress: Progress = False,
    ) -> None:
        self.method, self.n_jobs = method, n_jobs
        check_n_jobs(n_jobs)
        images = indexable(images, method.settings)
        blank = blank_rows(images)
        self.classes, self.codes = encode_labels(labels, blank)
        self._rows, groups = np.flatnonzero(~blank), encode_groups(groups, blank)
        self._has_groups = groups is not None
        if groups is not None:
            check_divisible(self.classes, self.codes[self._rows], groups[self._rows])
        if not isinstance(images, Descriptors):
            images = as_descriptors(*settings_for_fit(images, method.settings), n_jobs, progress)
        self.descriptors = images
        self.groups, copies = self._find_groups(groups)
        self.near_copies = copies.images
        self.single_specimen_classes = self.classes[list(copies.split_classes)]

    def _find_groups(self, groups: Codes | None) -> tuple[Codes, NearCopies]:
        """Join exact duplicates with the given groups or, without any, with near copies."""
        described, copies = self.descriptors, NearCopies()
        if groups is None:
            groups, copies = self._near_copy_groups()
        settings = described.settings
        parts = map_descriptors(Descriptors._fingerprints, described, settings, self.n_jobs)
        duplicates = np.unique(np.concatenate(list(parts)), axis=0, return_inverse=True)[1].ravel()
        return join_groups(duplicates, groups), copies

    def _near_copy_groups(self) -> tuple[Codes, NearCopies]:
        """Group the near copies, unless they make up a whole class."""
        described, rows = self.descriptors, self._rows
        embedding = plain_embedding(described, self.method.illumination)
        sketches, vectors, _ = looks_of(described, embedding, self.n_jobs)
        groups, codes = np.arange(len(described)), self.codes[rows]
        with single_threaded_blas():
            found = near_copy_groups(vectors[rows], sketches[rows], codes, None, self.n_jobs)
        copies = summarise_copies(codes, found)
        if not copies.split_classes:
            groups[rows] = len(groups) + found
        return groups, copies

    def splits(self, train_per_class: int = 5, count: int = 10, seed: int = 0) -> list[Split]:
        """Draw random splits that keep each group on one side; see :func:`random_splits`.

        Parameters
        ----------
        train_per_class : int, default 5
            Training images of each class.
        count : int, default 10
            How many splits.
        seed : int, default 0
            It fixes the splits.

        Returns
        -------
        list of Split
            Each has the rows to train on and to test on.
        """
        rows = self._rows
        labels, groups = self.classes[self.codes[rows]], self.groups[rows]
        # Found copies must not make training images more alike than a user's own pick would be.
        # So those are drawn one by one, if that is sure to leave a group to test on.
        fewest = group_counts(self.codes[rows], groups).min()
        by_group = self._has_groups or check_count("train_per_class", train_per_class) >= fewest
        drawn = draw_splits(labels, train_per_class, count, seed, groups, by_group)
        return [Split(rows[train], rows[test]) for train, test in drawn]

    def predictions(self, splits: list[Split]) -> list[Codes]:
        """Fit a classifier to each split's training images, and classify its test images.

        Parameters
        ----------
        splits : list of Split
            As ``splits`` draws them.

        Returns
        -------
        list of ndarray of int
            For each split, the position in ``classes`` of the answer for each test image.
        """
        return [codes for codes, _ in self._answers(splits)]

    def _answers(self, splits: list[Split]) -> list[tuple[Codes, Floats]]:
        """Each split's answers, and their probabilities."""

        def predict(split: Split) -> tuple[Codes, Floats]:
            train, test = split
            groups = {} if self.method.paper else {"groups": self.groups[train]}
            model = self.method.estimator(self.n_jobs)
            model.fit(self.descriptors[train], self.codes[train], **groups)
            parts = (self.descriptors[test[some]] for some in spans(len(test), _PREDICTED_ROWS))
            codes, probabilities = zip(*(answers_of(model, part) for part in parts), strict=True)
            return np.concatenate(codes), np.concatenate(probabilities)

        with single_threaded_blas():
            return list(run(predict, splits, self.n_jobs))

    def accuracies(self, splits: list[Split]) -> Floats:
        """Measure the accuracy on each split.

        Parameters
        ----------
        splits : list of Split
            As ``splits`` draws them.

        Returns
        -------
        ndarray of shape (splits,)
            The share of each split's test images that are classified rightly.
        """
        answers = zip(self.predictions(splits), splits, strict=True)
        return np.array([np.mean(codes == self.codes[split.test]) for codes, split in answers])

    def report(self, splits: list[Split]) -> ClassificationReport:
        """Measure each class, and the confusions, over the pooled answers of some splits.

        Parameters
        ----------
        splits : list of Split
            As ``splits`` draws them.

        Returns
        -------
        ClassificationReport
            Its answers are those of the first split's test images, then the second's, and so on.
        """
        rows = np.concatenate([split.test for split in splits])
        codes, probabilities = map(np.concatenate, zip(*self._answers(splits), strict=True))
        return report_answers(self.classes, rows, self.codes[rows], codes, probabilities)

    def nearest_neighbour_accuracy(self) -> float:
        """Measure the leave-one-out accuracy of the nearest neighbour.

        The paper's method uses the Radon keys' distance, the default :class:`rrfd.TextureIndex`'s.

        Returns
        -------
        float
            The share of images whose nearest image outside their group is of their class.
        """
        return self.nearest_neighbour_report().accuracy

    def nearest_neighbour_report(self) -> ClassificationReport:
        """Measure each class, and the confusions, as ``nearest_neighbour_accuracy`` classifies.

        Returns
        -------
        ClassificationReport
            It has one answer for each image, and no probabilities.
        """
        return leave_one_out(self)[0]


def leave_one_out(evaluation: Evaluation) -> tuple[ClassificationReport, Codes]:
    """Answer each image by the nearest outside its group; returns the report and those rows."""
    rows, codes, method = evaluation._rows, evaluation.codes, evaluation.method
    described, groups = evaluation.descriptors, evaluation.groups[rows]
    if len(rows) < len(described):
        described = described[rows]
    if method.paper:
        distances = pairwise_distances(described, None, method.illumination, evaluation.n_jobs)
        distances[groups[:, None] == groups] = np.inf
        nearest = distances.argmin(axis=1)
    else:
        index = TextureIndex(
            illumination=method.illumination,
            oriented=method.oriented,
            downscale=described.settings.downscale,
            n_jobs=evaluation.n_jobs,
        ).fit(described)
        enough = min(len(rows), int(np.bincount(groups).max()) + 1)
        _, neighbours = index.kneighbors(described, enough)
        outside = groups[neighbours] != groups[:, None]
        nearest = neighbours[np.arange(len(neighbours)), outside.argmax(axis=1)]
    if np.any(groups[nearest] == groups):
        raise ValueError("All the images are in one group, so none has a neighbour outside it.")
    found = rows[nearest]
    return report_answers(evaluation.classes, rows, codes[rows], codes[found], None), found


def random_splits(
    labels: Any, train_per_class: int, count: int = 10, seed: int = 0, groups: Any = None
) -> Iterator[Split]:
    """Draw splits by the paper's protocol: some training images a class, and the rest to test.

    Parameters
    ----------
    labels : array of shape (images,)
        The class of each image.
    train_per_class : int
        Training images of each class.
    count : int, default 10
        How many splits.
    seed : int, default 0
        It fixes the splits.
    groups : array of shape (images,), optional
        The specimen that each image shows. Training images are then taken a group at a time, and
        the unused images of their groups are left out of the test. A group may span classes.

    Returns
    -------
    iterator of Split
        Each has the rows to train on and to test on.

    Raises
    ------
    ValueError
        If a class would have no image left to test.

    Examples
    --------
    >>> train, test = next(random_splits(["cork", "felt"] * 4, train_per_class=1))
    >>> len(train), len(test)
    (2, 6)
    """
    return draw_splits(labels, train_per_class, count, seed, groups, True)
