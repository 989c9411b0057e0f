"""Ranking labels by the doubt of classifiers that did not see them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logsumexp

from .._features.descriptors import Descriptors
from .._features.embedding import Embedding
from .._utils.blas import single_threaded_blas
from .._utils.threads import run_all, spans
from .._utils.types import Codes, Floats, Mask
from .colour import embedding_for
from .discriminant import CHUNK_ROWS
from .holding_out import deal
from .likeness import looks_of
from .metric import Nuisance, vector_parts
from .model_selection import fit_discriminant
from .near_copies import join_groups, linked, near_copy_pairs
from .similarity import LANDMARKS, Samples, spread_over_classes

_MOST_TRAINED = 4096  # rows in one fit
_SET_ASIDE = 1.0  # the log odds against a label, past which the second fits do not learn from it
_WHOLE_CLASS = 2 / 3  # a group with more of a class than this would take the class with it


class Audit(NamedTuple):
    """A collection's labels, from the most doubtful to the least.

    Parameters
    ----------
    rows : ndarray of int
        Positions in the collection, the most doubtful first.
    doubts : ndarray of float
        For each of ``rows``, the probability of the best other class against the label's alone.
        Above a half, the other is likelier.
    likelier : ndarray
        For each of ``rows``, the likeliest class, which may be its label.
    conflicts : ndarray of int, of shape (pairs, 2)
        Positions of near copies that carry different labels.
    """

    rows: Codes
    doubts: Floats
    likelier: NDArray[Any]
    conflicts: Codes


def audit_labels(
    described: Descriptors,
    classes: NDArray[Any],
    codes: Codes,
    groups: Codes | None,
    embedding: Embedding,
    n_jobs: int | None,
) -> Audit:
    """Audit the labels ``classes[codes]``. Rows whose code is -1 are left out."""
    used = np.flatnonzero(codes >= 0)
    if np.bincount(codes[used]).max() < 2:
        raise ValueError("Each class has one image, so no label can be checked against another.")
    codes = codes[used]
    some = spread_over_classes(codes, max(LANDMARKS, len(classes)))
    embedding = embedding_for(described[used[some]], codes[some], embedding)[0]
    # A copy stays one when it is turned or re-exposed.
    invariant = replace(embedding, oriented=False, illumination="gain")
    sketches, vectors, zooms = (every[used] for every in looks_of(described, embedding, n_jobs))
    with single_threaded_blas():
        shared = np.isin(embedding.local_names(), invariant.local_names())
        pairs = near_copy_pairs(vectors[:, shared], sketches, np.zeros_like(codes), None, n_jobs)
        copies = linked(pairs[:, 0], pairs[:, 1], len(codes))
        specimens = copies if groups is None else join_groups(copies, groups[used])
        held = _held_together(codes, specimens)
        judge = _Judge(Samples(vectors, zooms, np.empty((len(codes), 0))), codes, held, embedding)
        odds, _ = judge.against_labels(np.ones(len(codes), bool), n_jobs)
        odds, rivals = judge.against_labels(_trusted(odds, codes), n_jobs)
    order = np.argsort(-odds, kind="stable")
    likelier = classes[np.where(odds > 0, rivals, codes)]
    conflicts = pairs[codes[pairs[:, 0]] != codes[pairs[:, 1]]]
    return Audit(used[order], expit(odds[order]), likelier[order], used[conflicts])


def _held_together(codes: Codes, groups: Codes) -> Codes:
    """The groups, but where one is most of a class, those images are held out one at a time."""
    parts = groups * (codes.max() + 1) + codes  # of one group in one class
    _, part_of, sizes = np.unique(parts, return_inverse=True, return_counts=True)
    alone = sizes[part_of] > _WHOLE_CLASS * np.bincount(codes)[codes]
    return np.where(alone, groups.max() + 1 + np.arange(len(codes)), groups)


def _trusted(odds: Floats, codes: Codes) -> Mask:
    """The rows to learn from: those in little doubt, and at least the better half of each class."""
    medians = np.array([np.median(odds[codes == code]) for code in range(codes.max() + 1)])
    return np.asarray(odds <= np.maximum(medians, _SET_ASIDE)[codes])


class _Judge:
    """Scores each fold of the rows with a classifier of the local key, fitted to the others."""

    def __init__(self, samples: Samples, codes: Codes, groups: Codes, embedding: Embedding) -> None:
        self.samples, self.codes, self.groups = samples, codes, groups
        self.fold_of = deal(codes, groups)
        self.nuisance = Nuisance(vector_parts(embedding), codes[:0], np.empty(0, np.float32))

    def against_labels(self, trusted: Mask, n_jobs: int | None) -> tuple[Floats, Codes]:
        """The log odds of each row's best other class against its label, and that class."""
        odds, rivals = np.full(len(self.codes), -np.inf), self.codes.copy()

        def judge(fold: int) -> None:
            rows = np.flatnonzero(trusted & (self.fold_of != fold))
            known, codes = np.unique(self.codes[rows], return_inverse=True)
            if len(known) < 2:
                return
            taken = spread_over_classes(codes, max(_MOST_TRAINED, len(known)))
            groups = np.unique(self.groups[rows[taken]], return_inverse=True)[1]
            samples = self.samples.take(rows[taken])
            model = fit_discriminant(samples, codes[taken], groups, self.nuisance, (1, np.inf), 1)
            out = np.flatnonzero(self.fold_of == fold)
            for some in (out[span] for span in spans(len(out), CHUNK_ROWS)):
                scores = model.scores(self.samples.vectors[some], None)
                odds[some], best = _odds_against(scores, known == self.codes[some, None])
                rivals[some] = known[best]

        run_all(judge, np.unique(self.fold_of), n_jobs)
        return odds, rivals


def _odds_against(scores: Floats, labelled: Mask) -> tuple[Floats, Codes]:
    """The log odds of each row's best other column against its labelled one, and that column.

    A class of one image has no column, as its fit never saw it. All the rest then stand for it.
    """
    best = np.where(labelled, -np.inf, scores).argmax(axis=1)
    others = np.arange(scores.shape[1]) != best[:, None]
    own = np.where(labelled.any(axis=1, keepdims=True), labelled, others)
    return scores[~others] - logsumexp(np.where(own, scores, -np.inf), axis=1), best
