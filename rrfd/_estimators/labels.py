"""Checking labels and groups, and numbering them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_array, column_or_1d

from .._utils.types import Codes, Mask


def encode_labels(y: Any, blank: Mask) -> tuple[NDArray[Any], Codes]:
    """The classes, sorted, and the number of each image's class; -1 for a ``blank`` image."""
    if y is None:
        raise ValueError("A classifier requires y to be passed, but the target y is None.")
    column = checked_column(y, "labels", blank)
    labels = check_array(column, dtype=None, ensure_2d=False, input_name="y")
    classes, codes = _numbered(labels, "labels", blank)
    if type_of_target(labels, raise_unknown=True) == "continuous":
        raise ValueError("Unknown label type: continuous. Labels must name classes.")
    if len(classes) < 2:
        raise ValueError(
            "The labels name 1 class, and a classifier needs two. To spot images unlike one "
            "class, use DefectDetector, or an outlier detector on RRFDTransformer's vectors."
        )
    return classes, codes


def encode_groups(groups: Any, blank: Mask) -> Codes | None:
    if groups is None:
        return None
    return _numbered(checked_column(groups, "groups", blank), "groups", blank)[1]


def label_accuracy(y: Any, predicted: NDArray[Any], classes: NDArray[Any], weights: Any) -> float:
    """The share of right labels. Unlike scikit-learn's, it takes text beside numbers."""
    truth = column_or_1d(_as_objects(y), warn=True)
    checked_column(truth, "labels", np.zeros(len(predicted), bool))
    same_type = any(isinstance(label, str) == isinstance(classes[0], str) for label in truth)
    if not (same_type or any(truth == predicted)):
        raise ValueError(f"The true labels, such as {truth[0]!r}, are not of the classes' type.")
    return float(np.average(truth == predicted.astype(object), weights=weights))


def _as_objects(values: Any) -> NDArray[np.object_]:
    """The values just as they were given. NumPy alone would turn NaN beside text into "nan"."""
    listed = list(values) if isinstance(values, Iterator | np.ma.MaskedArray) else values
    return np.asarray(listed, object)


def checked_column(values: Any, name: str, blank: Mask) -> NDArray[Any]:
    """One value for each image that is not blank, with none missing."""
    given = column_or_1d(_as_objects(values), warn=True)
    if len(given) != len(blank):
        raise ValueError(
            f"There are {len(blank)} images but {len(given)} {name}; give one for each."
        )
    if blank.size and blank.all():
        raise ValueError("Every window lies outside its mask, so there is nothing to learn from.")
    missing = [row for row in np.flatnonzero(~blank).tolist() if _is_missing(given[row])]
    if missing:
        more = f" and {len(missing) - 10} more" if len(missing) > 10 else ""
        raise ValueError(
            f"The {name} are missing (None, NaN or empty) in rows {missing[:10]}{more}; "
            "fill them in, or leave those images out."
        )
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype):
        return np.asarray(values).ravel()[~blank]
    return np.array(given[~blank].tolist())  # so pandas' nullable integers stay integers


def _is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    unequal = value != value  # true of NaN, and neither true nor false of pandas' NA
    return value is None or not isinstance(unequal, bool | np.bool_) or bool(unequal)


def _numbered(values: NDArray[Any], name: str, blank: Mask) -> tuple[NDArray[Any], Codes]:
    codes = np.full(len(blank), -1, np.intp)
    try:
        distinct, codes[~blank] = np.unique(values, return_inverse=True)
    except TypeError as error:
        raise ValueError(f"The {name} are of mixed types ({error}).") from None
    return distinct, codes
