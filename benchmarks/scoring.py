"""The default classifier, fitted and scored on each of some splits."""

import numpy as np

import rrfd


def models(described, labels, splits):
    return [rrfd.RRFDClassifier().fit(described[train], labels[train]) for train, _ in splits]


def accuracy(fitted, described, labels, splits):
    pairs = zip(fitted, splits, strict=True)
    return 100 * np.mean([model.score(described[test], labels[test]) for model, (_, test) in pairs])
