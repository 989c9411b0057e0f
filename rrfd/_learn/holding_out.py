"""Scoring training images by fits that did not see them, or any image of their group."""

from collections.abc import Callable

import numpy as np

from .._utils.types import Codes, Floats, Mask
from .calibration import balancing_weights
from .discriminant import ClassSummary, leave_group_out, summarise
from .geometry import squared_distances, whiten
from .similarity import spread_over_classes

_MOST_HELD_OUT = 2000  # rows that compare the candidates
_LARGEST_EXACT_GROUP = 64
_FOLDS = 5
_ABSENT = 1e30  # the distance to a class that a fold's fit did not see


def rows_to_hold_out(codes: Codes) -> Codes:
    return spread_over_classes(codes, _MOST_HELD_OUT)


class HeldOut:
    """The rows that can be held out, and their distances to the classes when they are.

    Small groups within classes are left out one at a time, by a formula. Any others are dealt into
    folds, each of which needs a fit of its own. ``shortfall`` is the usual share of its class that
    a held-out row's fit lacks.
    """

    def __init__(
        self,
        features: Floats,
        codes: Codes,
        groups: Codes,
        classes: ClassSummary,
        n_jobs: int | None,
    ) -> None:
        self.features, self.codes, self.groups, self.classes = features, codes, groups, classes
        self.folds: list[tuple[ClassSummary, Mask]] = []
        sizes, class_of = np.bincount(groups), np.empty(groups.max() + 1, np.intp)
        class_of[groups] = codes
        rows = rows_to_hold_out(codes)
        if sizes.max() <= _LARGEST_EXACT_GROUP and np.array_equal(class_of[groups], codes):
            rows = rows[sizes[groups[rows]] < classes.counts[codes[rows]]]
            chosen = groups[rows][np.sort(np.unique(groups[rows], return_index=True)[1])]
            enough = np.cumsum(sizes[chosen]) <= _MOST_HELD_OUT
            self.rows = np.flatnonzero(np.isin(groups, chosen[enough]))
            left_out = sizes[groups[self.rows]]
        else:
            self.rows = self._make_folds(rows, n_jobs)
            left_out = np.ones(len(self.rows), np.intp)
        shares = left_out / classes.counts[codes[self.rows]]
        self.shortfall = float(np.sum(shares * balancing_weights(codes[self.rows])))

    def distances(self, factorise: Callable[[ClassSummary], Floats]) -> Floats:
        """The rows' squared distances to the classes. ``factorise`` shrinks a summary's scatter."""
        features = self.features[self.rows]
        if not self.folds:
            factor = factorise(self.classes)
            points, centres = whiten(factor, features), whiten(factor, self.classes.means)
            codes, groups = self.codes[self.rows], self.groups[self.rows]
            return leave_group_out(points, centres, codes, groups, self.classes)
        distances = np.empty((len(features), len(self.classes.counts)))
        for rest, out in self.folds:
            factor = factorise(rest)
            apart = squared_distances(whiten(factor, features[out]), whiten(factor, rest.means))
            distances[out] = np.where(rest.counts > 0, apart, _ABSENT)
        return distances

    def _make_folds(self, rows: Codes, n_jobs: int | None) -> Codes:
        """Summarise what each fold leaves, and return those of the rows that can be judged."""
        codes, fold_of = self.codes, deal(self.codes, self.groups)
        # A row can be judged only by a fit that has its class and a rival.
        judged, rests = np.zeros(len(codes), bool), {}
        for fold in np.unique(fold_of):
            others = np.flatnonzero(fold_of != fold)
            if len(present := np.unique(codes[others])) > 1:
                rests[fold] = summarise(self.features, codes, others, self.classes.weights, n_jobs)
                judged |= (fold_of == fold) & np.isin(codes, present)
        rows = rows[judged[rows]]
        self.folds = [(rest, fold_of[rows] == fold) for fold, rest in rests.items()]
        return rows


def deal(codes: Codes, groups: Codes) -> Codes:
    """Deal the groups into folds, class by class, so that each fold has some of every class."""
    _, first, group_of = np.unique(groups, return_index=True, return_inverse=True)
    turn = np.argsort(np.argsort(codes[first], kind="stable"))
    return np.asarray(turn[group_of] % _FOLDS)
