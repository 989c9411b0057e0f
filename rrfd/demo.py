"""A small labelled collection, made from the photographs that ship with scikit-image."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import affine_transform

__all__ = ["photographs", "views"]

_SIDE = 96


def photographs() -> dict[str, NDArray[np.uint8]]:
    """Brick, grass and gravel, each 512 × 512."""
    from skimage import data

    return {name: getattr(data, name)() for name in ("brick", "grass", "gravel")}


def views(per_class: int, half: int, seed: int = 0) -> tuple[NDArray[np.uint8], NDArray[np.str_]]:
    """Turned, sheared, zoomed and re-exposed crops of the top (0) or bottom (1) half of each.

    Views of different halves share no pixel, so one half can train and the other test.
    """
    rng = np.random.default_rng([seed, half])
    halves = {name: np.split(photo, 2)[half] for name, photo in photographs().items()}
    labels = np.repeat(list(halves), per_class)
    return np.array([_view(halves[label], rng) for label in labels]), labels


def _view(photo: NDArray[np.uint8], rng: np.random.Generator) -> NDArray[np.uint8]:
    angle, shear, zoom = rng.uniform(0, 2 * np.pi), rng.uniform(-0.3, 0.3), rng.uniform(0.8, 1.25)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    warp = turn @ [[1, shear], [0, 1]] / zoom
    reach = np.abs(warp).sum(axis=1) * _SIDE / 2
    centre = rng.uniform(reach, np.subtract(photo.shape, 1) - reach)
    view = affine_transform(
        photo, warp, centre - warp.sum(axis=1) * _SIDE / 2, (_SIDE, _SIDE), float, order=1
    )
    return np.asarray(np.rint(view * rng.uniform(0.3, 1)), np.uint8)
