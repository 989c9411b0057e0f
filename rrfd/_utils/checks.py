"""Checks of arguments. Each error names the argument, its value and what is allowed."""

import math
from collections.abc import Collection
from numbers import Integral, Real

import numpy as np


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} is {value!r}; choose from {', '.join(map(repr, choices))}.")


def check_count(name: str, value: object, least: int = 1) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} is {value!r}; it must be a whole number, at least {least}.")
    return int(value)


def check_positive(name: str, value: object) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} is {value!r}; it must be a positive number.")
    return float(value)


def check_flag(name: str, value: object) -> bool:
    if not isinstance(value, Integral | np.bool_) or int(value) not in (0, 1):
        raise ValueError(f"{name} is {value!r}; it must be True or False.")
    return bool(value)
