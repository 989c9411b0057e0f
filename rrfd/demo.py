"""A small labelled collection, made from the photographs that ship with scikit-image."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import affine_transform

__all__ = ["photographs", "views"]

_SIDE = 96


def photographs() -> dict[str, NDArray[np.uint8]]:
    """Load the photographs of brick, grass and gravel. They need the ``demo`` extra.

    Returns
    -------
    dict
        From each name to a grey uint8 array of 512 × 512.
    """
    from skimage import data

    return {name: getattr(data, name)() for name in ("brick", "grass", "gravel")}


def views(per_class: int, half: int, seed: int = 0) -> tuple[NDArray[np.uint8], NDArray[np.str_]]:
    """Make turned, sheared, zoomed and re-exposed crops of the three photographs.

    Parameters
    ----------
    per_class : int
        How many crops of each.
    half : {0, 1}
        Crop the top half or the bottom half. They share no pixel, so one can train and the other
        test.
    seed : int, default 0
        It fixes the crops.

    Returns
    -------
    images : ndarray of shape (3 * per_class, 96, 96)
        Grey, as uint8.
    labels : ndarray of str
        The photograph of each.

    Examples
    --------
    >>> images, labels = views(2, half=0)
    >>> images.shape, labels[::2].tolist()
    ((6, 96, 96), ['brick', 'grass', 'gravel'])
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
