"""The default classifier, fitted and scored on each of some splits; and calibration."""

import numpy as np

import rrfd


def models(described, labels, splits):
    return [rrfd.RRFDClassifier().fit(described[train], labels[train]) for train, _ in splits]


def accuracy(fitted, described, labels, splits):
    pairs = zip(fitted, splits, strict=True)
    return 100 * np.mean([model.score(described[test], labels[test]) for model, (_, test) in pairs])


def calibration_error(sure, right):
    """The mean gap between the top probability and the accuracy, over ten bins, in percent."""
    gaps = np.bincount((10 * sure).astype(int).clip(0, 9), sure - right)
    return 100 * float(np.abs(gaps).sum()) / len(sure)
