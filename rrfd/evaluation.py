"""Measuring accuracy on a labelled collection, with each image described once."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from .base import set_everywhere
from .blas import single_threaded_blas
from .classifier import RRFDClassifier, embedding_for, local_samples
from .describing import as_descriptors, map_descriptors
from .discriminant import Codes
from .distances import ILLUMINATIONS as PAPER_ILLUMINATIONS
from .distances import pairwise_distances
from .embedding import ILLUMINATIONS
from .model import ANCHORS, Samples, fit_model, spread_over_classes
from .paper import paper_classifier
from .projection import Floats
from .search import TextureIndex
from .settings import Settings, check_choice, check_count
from .threads import run


@dataclass(frozen=True)
class Method:
    """:class:`rrfd.RRFDClassifier` or, with ``paper``, :func:`rrfd.paper_classifier`.

    ``sigma`` is the paper's kernel width. The local key must be in ``settings`` either way, as it
    is what recognises duplicates.
    """

    paper: bool = False
    settings: Settings = Settings(local=True)  # noqa: RUF009
    illumination: str = "gain"
    oriented: bool = False
    sigma: float | str = 55.0

    def __post_init__(self) -> None:
        check_choice(
            "illumination", self.illumination, PAPER_ILLUMINATIONS if self.paper else ILLUMINATIONS
        )

    def estimator(self, n_jobs: int | None = None) -> Any:
        """The classifier, not yet fitted."""
        estimator = paper_classifier(self.sigma) if self.paper else RRFDClassifier()
        options = asdict(self.settings) | {
            "illumination": self.illumination,
            "oriented": self.oriented,
        }
        return set_everywhere(estimator, **options, n_jobs=n_jobs)


DEFAULT = Method()
PAPER = Method(True, Settings(projection="sum", local=True), "paper")


class Split(NamedTuple):
    train: Codes
    test: Codes


class Evaluation:
    """A labelled collection, described once for any number of splits.

    Images of one group never stand on both sides of a split. Exact duplicates join one group.

    Parameters
    ----------
    images : collection, or Descriptors made with ``method.settings``
    labels : array
    groups : array, optional
        A specimen for each image.
    method : Method
    n_jobs, progress
        As in :func:`rrfd.describe`.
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
        self.descriptors = as_descriptors(images, method.settings, n_jobs, progress)
        if len(self.codes) != len(self.descriptors) or len(self.classes) < 2:
            raise ValueError(
                "An evaluation needs a label for each image, and at least two classes."
            )
        copies = np.unique(self.descriptors.fingerprints(), axis=0, return_inverse=True)[1].ravel()
        self.groups = _join_groups(copies, copies if groups is None else groups)

    def splits(self, train_per_class: int, count: int = 10, seed: int = 0) -> list[Split]:
        """See :func:`random_splits`."""
        return list(
            random_splits(self.classes[self.codes], train_per_class, count, seed, self.groups)
        )

    def predictions(self, splits: list[Split]) -> list[Codes]:
        """The class numbers that each split's model gives its test images."""
        compared = [split.train for split in splits]
        if not self.method.paper:
            compared = [rows[spread_over_classes(self.codes[rows], ANCHORS)] for rows in compared]
        needed = np.unique(np.concatenate(compared))
        if 2 * len(needed) > len(self.codes):  # the symmetric matrix is then less work
            needed, others = np.arange(len(self.codes)), None
        else:
            others = self.descriptors[needed]
        predict = self._paper_predictor() if self.method.paper else self._default_predictor()
        distances = pairwise_distances(
            self.descriptors, others, self.method.illumination, self.n_jobs
        )

        def work(i: int) -> Codes:
            return predict(splits[i], distances[:, np.searchsorted(needed, compared[i])])

        with single_threaded_blas():
            return list(run(work, range(len(splits)), self.n_jobs))

    def accuracies(self, splits: list[Split]) -> Floats:
        """The share of each split's test images that are classified rightly."""
        answers = zip(self.predictions(splits), splits, strict=True)
        return np.array([np.mean(codes == self.codes[split.test]) for codes, split in answers])

    def _paper_predictor(self) -> Callable[[Split, Floats], Codes]:
        def predict(split: Split, distances: Floats) -> Codes:
            pipeline = paper_classifier(self.method.sigma)
            kernel = pipeline["kernel"].fit_width(distances[split.train]).from_distances(distances)
            fitted = pipeline[2:].fit(kernel[split.train], self.codes[split.train])
            return np.asarray(fitted.predict(kernel[split.test]))

        return predict

    def _default_predictor(self) -> Callable[[Split, Floats], Codes]:
        described = self.descriptors
        embedding = embedding_for(described, self.method.illumination, self.method.oriented)
        parts = map_descriptors(
            lambda part: local_samples(part, embedding), described, described.settings, self.n_jobs
        )
        vectors, zooms, fingerprints = map(np.concatenate, zip(*parts, strict=True))

        def predict(split: Split, distances: Floats) -> Codes:
            train, test = split
            samples = Samples(vectors[train], zooms[train], fingerprints[train], distances[train])
            model = fit_model(samples, self.codes[train], self.groups[train], self.n_jobs)
            scores = model.scores(vectors[test], distances[test] if model.radon_weight else None)
            return np.asarray(scores.argmax(axis=1))

        return predict

    def nearest_neighbour_accuracy(self) -> float:
        """The share of images whose nearest image outside their group is of their class.

        The paper's method uses the Radon keys' distance, the default :class:`rrfd.TextureIndex`'s.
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
    """The paper's protocol: some random training images a class, and the rest for testing.

    With ``groups``, training images are taken a group at a time, and the unused images of their
    groups are left out of the test.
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
    if len(a) != len(b):
        raise ValueError(f"There are {len(a)} images but {len(b)} groups; give one for each.")
    links = coo_array((np.ones(len(a)), (a, len(a) + b)), shape=(2 * len(a), 2 * len(a)))
    return np.asarray(connected_components(links, directed=False)[1][a], np.intp)
