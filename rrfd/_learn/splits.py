"""Drawing splits into training and test images that keep each group on one side."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._utils.checks import check_count
from .._utils.types import Codes

_ATTEMPTS = 20  # at a split, as groups of unequal size or across classes can make one fail


class Split(NamedTuple):
    """The rows to train on and the rows to test on.

    Parameters
    ----------
    train, test : ndarray of int
        Positions in the collection.
    """

    train: Codes
    test: Codes


def draw_splits(
    labels: Any, size: int, count: int, seed: int, groups: Any, by_group: bool
) -> Iterator[Split]:
    """Unless ``by_group``, training images are drawn one by one, whatever their groups."""
    size = check_count("train_per_class", size)
    rng, labels = np.random.default_rng(check_count("seed", seed, 0)), np.asarray(labels)
    each = np.arange(len(labels))
    groups = each if groups is None else np.asarray(groups)
    members = {label: np.flatnonzero(labels == label) for label in np.unique(labels).tolist()}
    for _ in range(check_count("splits", count)):
        for _ in range(_ATTEMPTS):
            train = _draw_training(members.values(), groups if by_group else each, size, rng)
            tested = ~np.isin(groups, groups[train])
            untested = [label for label, rows in members.items() if not tested[rows].any()]
            if not untested:
                break
        else:
            rows = members[untested[0]]
            raise ValueError(
                f"Class {untested[0]!r} has {len(rows)} images in {len(np.unique(groups[rows]))} "
                f"groups, so training on {size} leaves none to test; train on fewer."
            )
        yield Split(train, np.flatnonzero(tested))


def _draw_training(
    members: Iterable[Codes], groups: NDArray[Any], size: int, rng: np.random.Generator
) -> Codes:
    """Take ``size`` rows of each class a group at a time, first from the groups already in use."""
    train = np.empty(0, np.intp)
    for rows in members:
        rows = rng.permutation(rows)
        _, first, group_of = np.unique(groups[rows], return_index=True, return_inverse=True)
        order = np.lexsort((first[group_of], ~np.isin(groups[rows], groups[train])))
        train = np.concatenate([train, rows[order[:size]]])
    return train


def group_counts(codes: Codes, groups: Codes) -> Codes:
    """How many groups each class has images in."""
    width = groups.max() + 1
    return np.bincount(np.unique(codes.astype(np.int64) * width + groups) // width)


def check_divisible(classes: NDArray[Any], codes: Codes, groups: Codes) -> None:
    """Refuse groups that leave a class with no second specimen to test on."""
    for code in np.flatnonzero((group_counts(codes, groups) == 1) & (np.bincount(codes) > 1)):
        raise ValueError(
            f"Class {classes.tolist()[code]!r} has {np.sum(codes == code)} images in 1 group, so "
            "it cannot be both trained on and tested; add another specimen of it."
        )
