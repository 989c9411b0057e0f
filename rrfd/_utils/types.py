"""Aliases for the types that the layers pass around."""

import os

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Vectors = NDArray[np.float32]  # a row for each image or window
Codes = NDArray[np.intp]  # numbers from 0: of classes, of groups or of rows
Mask = NDArray[np.bool_]  # True inside
Cuts = NDArray[np.int64]  # rising positions along one axis
Box = tuple[slice, ...]  # rows, then columns
StrPath = str | os.PathLike[str]
