"""Estimators that take rows of numbers, so that scikit-learn's checks reach the real ones."""

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from rrfd import RRFDClassifier, RRFDTransformer

_Y, _X = np.indices((16, 16))


def as_images(rows):
    """Each number sets the strength of a ripple of its own."""
    ripples = [np.sin((2.6 / (1 + k % 5)) * (_X + (k // 5) * _Y) + k) for k in range(rows.shape[1])]
    return 50 + np.tensordot(np.exp(np.tanh(rows / 3)), ripples, 1)


class OnRows:
    def _images(self, X, reset=False):
        if not reset:
            check_is_fitted(self)
        return as_images(validate_data(self, X, dtype=np.float64, reset=reset))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = True, False
        tags.requires_fit = True
        return tags


class RowClassifier(OnRows, RRFDClassifier):
    def fit(self, X, y):
        return super().fit(self._images(X, reset=True), y)

    def decision_function(self, X):
        return super().decision_function(self._images(X))

    def predict_proba(self, X):
        return super().predict_proba(self._images(X))

    def predict(self, X):
        return super().predict(self._images(X))


class RowTransformer(OnRows, RRFDTransformer):
    def fit(self, X, y=None):
        return super().fit(self._images(X, reset=True))

    def fit_transform(self, X, y=None):
        return super().fit_transform(self._images(X, reset=True))

    def transform(self, X):
        return super().transform(self._images(X))
