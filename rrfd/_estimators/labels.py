"""Checking labels and groups, and numbering them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_array, column_or_1d

from .._utils.types import Codes


def _column(values: Any, name: str, count: int) -> NDArray[Any]:
    # Through a list, pandas' nullable integers stay integers.
    listed = isinstance(values, Iterator) or hasattr(getattr(values, "dtype", None), "na_value")
    column: NDArray[Any] = column_or_1d(list(values) if listed else values, warn=True)
    if len(column) != count:
        raise ValueError(f"There are {count} images but {len(column)} {name}; give one for each.")
    return column


def _numbered(values: NDArray[Any], name: str) -> tuple[NDArray[Any], NDArray[np.intp]]:
    try:
        return np.unique(values, return_inverse=True)
    except TypeError as error:
        raise ValueError(
            f"Some {name} are missing, or they are of mixed types ({error})."
        ) from None


def encode_labels(y: Any, count: int) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The classes, sorted, and the number of each image's class among them."""
    if y is None:
        raise ValueError("RRFDClassifier requires y to be passed, but the target y is None.")
    labels = check_array(_column(y, "labels", count), dtype=None, ensure_2d=False, input_name="y")
    if type_of_target(labels, raise_unknown=True) == "continuous":
        raise ValueError("Unknown label type: continuous. Labels must name classes.")
    classes, codes = _numbered(labels, "labels")
    if len(classes) < 2:
        raise ValueError(
            "The labels name 1 class, and a classifier needs two. To spot images unlike one "
            "class, fit an outlier detector on RRFDTransformer's vectors."
        )
    return classes, codes


def encode_groups(groups: Any, count: int) -> Codes | None:
    return None if groups is None else _numbered(_column(groups, "groups", count), "groups")[1]
