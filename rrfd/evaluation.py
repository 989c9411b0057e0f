"""Measuring accuracy on a labelled collection, with each image described once."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ._estimators.base import set_everywhere
from ._estimators.classifier import RRFDClassifier
from ._estimators.index import TextureIndex
from ._features.describing import as_descriptors
from ._features.descriptors import Descriptors
from ._features.distances import pairwise_distances
from ._features.embedding import Embedding
from ._features.settings import Settings
from ._learn.paper import PAPER_ILLUMINATION, PAPER_PROJECTION, PAPER_SIGMA, check_kernel_options
from ._learn.training import indexable
from ._utils.blas import single_threaded_blas
from ._utils.checks import check_count
from ._utils.threads import run, spans
from ._utils.types import Codes, Floats
from .paper import paper_classifier

__all__ = ["DEFAULT", "PAPER", "Evaluation", "Method", "Split", "random_splits"]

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
        options = self.settings.arguments | {
            "illumination": self.illumination,
            "oriented": self.oriented,
        }
        return set_everywhere(estimator, **options, n_jobs=n_jobs)


DEFAULT = Method()
PAPER = Method(True, Settings(projection=PAPER_PROJECTION, local=True), PAPER_ILLUMINATION)


class Split(NamedTuple):
    """The rows to train on and the rows to test on.

    Parameters
    ----------
    train, test : ndarray of int
        Positions in the collection.
    """

    train: Codes
    test: Codes


class Evaluation:
    """A labelled collection, described once for any number of splits.

    Images of one group never stand on both sides of a split. Exact duplicates join one group.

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
    progress : bool, default False
        Show a progress bar on stderr while describing.

    Attributes
    ----------
    classes : ndarray
        The labels, sorted.
    codes : ndarray of int
        The position of each image's label in ``classes``.
    groups : ndarray of int
        The group of each image, once duplicates are joined.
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
        progress: bool = False,
    ) -> None:
        self.method, self.n_jobs = method, n_jobs
        self.classes, self.codes = np.unique(labels, return_inverse=True)
        if len(self.classes) < 2:
            raise ValueError("An evaluation needs at least two classes.")
        images = indexable(images, method.settings)
        for name, values in (("labels", self.codes), ("groups", groups)):
            if values is not None and len(values) != len(images):
                raise ValueError(
                    f"There are {len(images)} images but {len(values)} {name}; give one for each."
                )
        if not isinstance(images, Descriptors):
            images = as_descriptors(images, method.settings, n_jobs, progress)
        self.descriptors = images
        copies = np.unique(self.descriptors._fingerprints(), axis=0, return_inverse=True)[1].ravel()
        self.groups = _join_groups(copies, copies if groups is None else groups)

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
        return list(
            random_splits(self.classes[self.codes], train_per_class, count, seed, self.groups)
        )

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

        def predict(split: Split) -> Codes:
            train, test = split
            groups = {} if self.method.paper else {"groups": self.groups[train]}
            model = self.method.estimator(self.n_jobs)
            model.fit(self.descriptors[train], self.codes[train], **groups)
            parts = (self.descriptors[test[some]] for some in spans(len(test), _PREDICTED_ROWS))
            return np.concatenate(list(map(model.predict, parts)))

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

    def nearest_neighbour_accuracy(self) -> float:
        """Measure the leave-one-out accuracy of the nearest neighbour.

        The paper's method uses the Radon keys' distance, the default :class:`rrfd.TextureIndex`'s.

        Returns
        -------
        float
            The share of images whose nearest image outside their group is of their class.
        """
        if self.method.paper:
            distances = pairwise_distances(
                self.descriptors, None, self.method.illumination, self.n_jobs
            )
            distances[self.groups[:, None] == self.groups] = np.inf
            nearest = distances.argmin(axis=1)
        else:
            index = TextureIndex(
                illumination=self.method.illumination,
                oriented=self.method.oriented,
                downscale=self.descriptors.settings.downscale,
                n_jobs=self.n_jobs,
            ).fit(self.descriptors)
            enough = min(len(self.codes), int(np.bincount(self.groups).max()) + 1)
            _, neighbours = index.kneighbors(self.descriptors, enough)
            outside = self.groups[neighbours] != self.groups[:, None]
            nearest = neighbours[np.arange(len(neighbours)), outside.argmax(axis=1)]
        if np.any(self.groups[nearest] == self.groups):
            raise ValueError("All the images are in one group, so none has a neighbour outside it.")
        return float(np.mean(self.codes[nearest] == self.codes))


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
        the unused images of their groups are left out of the test.

    Yields
    ------
    Split
        The rows to train on and to test on.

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
    size, rng = (
        check_count("train_per_class", train_per_class),
        np.random.default_rng(check_count("seed", seed, 0)),
    )
    labels = np.asarray(labels)
    groups = np.arange(len(labels)) if groups is None else np.asarray(groups)
    members = {label: np.flatnonzero(labels == label) for label in np.unique(labels).tolist()}
    for _ in range(check_count("splits", count)):
        train = np.concatenate(
            [_by_group(rng.permutation(rows), groups)[:size] for rows in members.values()]
        )
        tested = ~np.isin(groups, groups[train])
        for label, rows in members.items():
            if not tested[rows].any():
                raise ValueError(
                    f"Class {label!r} has {len(rows)} images in {len(np.unique(groups[rows]))} "
                    f"groups, so training on {size} leaves none to test; train on fewer."
                )
        yield Split(train, np.flatnonzero(tested))


def _by_group(rows: Codes, groups: NDArray[Any]) -> Codes:
    """Gather each group's rows at the place of its first."""
    _, first, group_of = np.unique(groups[rows], return_index=True, return_inverse=True)
    return rows[np.argsort(first[group_of], kind="stable")]


def _join_groups(first: Any, second: Any) -> Codes:
    """Number the sets of images that either grouping links."""
    a, b = (np.unique(grouping, return_inverse=True)[1] for grouping in (first, second))
    links = coo_array((np.ones(len(a)), (a, len(a) + b)), shape=(2 * len(a), 2 * len(a)))
    return np.asarray(connected_components(links, directed=False)[1][a], np.intp)
