"""The label for an image that gets no class."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray


def with_unknown(classes: NDArray[Any], unknown_label: Any = None) -> NDArray[Any]:
    """The classes, followed by the label for a rejected or blank image.

    By default that is "unknown" or -1, changed as little as needed to be none of the classes.
    """
    labels, unknown = classes.tolist(), unknown_label
    if unknown is None:
        unknown = "unknown" if isinstance(labels[0], str) else -1
        while unknown in labels:
            unknown = f"({unknown})" if isinstance(unknown, str) else unknown - 1
    elif unknown in labels:
        raise ValueError(f"{unknown!r} is one of the classes; choose another unknown_label.")
    alike = all(isinstance(label, str) for label in (labels[0], unknown)) or all(
        isinstance(label, Real) for label in (labels[0], unknown)
    )
    return np.array([*labels, unknown], None if alike else object)
