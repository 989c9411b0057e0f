"""List the images in folders, with their labels and specimens. Nothing is decoded here."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ._utils.types import StrPath

__all__ = ["list_images", "load_folder", "specimen_groups"]


# HEIC and JPEG XL cannot be read, but an error that names them beats dropping them silently.
_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".tif", ".tiff", ".btf", ".bmp", ".gif"),
    *(".webp", ".pbm", ".pgm", ".ppm", ".pnm", ".pfm", ".jp2", ".j2k", ".avif", ".tga", ".npy"),
    *(".heic", ".heif", ".jxl"),
)
_JUNK = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})


def load_folder(folder: StrPath) -> tuple[list[str], NDArray[np.str_]]:
    """List the images of a folder that has one subfolder for each class.

    Nested folders belong to their top class. Hidden files and folders, what operating systems
    leave behind, files without an image extension and empty classes are skipped.

    Parameters
    ----------
    folder : path
        The folder that holds the classes.

    Returns
    -------
    paths : list of str
        Sorted by class, then by name.
    labels : ndarray of str
        The class of each path, as its folder spells it.

    Raises
    ------
    FileNotFoundError, NotADirectoryError
        If `folder` is not a folder.
    ValueError
        If no subfolder holds an image.
    """
    folder = os.fspath(folder)
    if not os.path.isdir(folder):
        fix = "give a folder with one subfolder for each class."
        if os.path.exists(folder):
            raise NotADirectoryError(f"{folder} is a file; {fix}")
        raise FileNotFoundError(f"{folder} does not exist; {fix}")
    found = [(path, parts[0]) for path, parts in _walk(folder) if len(parts) > 1]
    if not found:
        raise ValueError(
            f"{folder} has no subfolder with images. Put each class in its own subfolder, as in "
            f"{os.path.join(folder, 'brick', '1.png')}."
        )
    return [path for path, _ in found], np.array([label for _, label in found])


def list_images(files_or_folders: StrPath | Iterable[StrPath]) -> list[str]:
    """Replace each folder among some paths by the images in it, at any depth.

    Parameters
    ----------
    files_or_folders : path or iterable of paths
        Folders are searched as in `load_folder`. Any other path is kept, whatever its name and
        even if it is missing, so that reading it gives the error.

    Returns
    -------
    list of str
        In the order given, and by name within a folder.

    Raises
    ------
    ValueError
        If a folder holds no image.
    """
    if isinstance(files_or_folders, str | os.PathLike):
        files_or_folders = [files_or_folders]
    paths: list[str] = []
    for given in files_or_folders:
        path = os.fspath(given)
        found = [image for image, _ in _walk(path)] if os.path.isdir(path) else [path]
        if not found:
            raise ValueError(f"{path} holds no image files (.png, .jpg, .tif and the like).")
        paths += found
    return paths


def specimen_groups(
    paths: Iterable[StrPath], folder: StrPath, pattern: str | re.Pattern[str] | None = None
) -> NDArray[np.intp]:
    """Say which images show the same specimen, so that a split can keep them together.

    Parameters
    ----------
    paths : iterable of paths
        Images under `folder`, as `load_folder` lists them.
    folder : path
        The folder that holds the classes.
    pattern : str or re.Pattern, optional
        A regular expression, searched for in each file name. Its first capture group, or else
        the whole match, names the specimen. Without it, the folders just below a class are its
        specimens, and a file directly in a class is a specimen of its own.

    Returns
    -------
    ndarray of int
        A group for each path, numbered from 0 in order of appearance. No group spans two classes.

    Raises
    ------
    ValueError
        If the pattern is invalid or misses a name, or a path is not in a class of `folder`.
    """
    try:
        regex = None if pattern is None else re.compile(pattern)
    except re.error as error:
        raise ValueError(f"The pattern '{pattern}' is not a regular expression: {error}.") from None
    ids: dict[tuple[str, str], int] = {}
    groups = []
    for path in paths:
        parts = os.path.relpath(path, folder).split(os.sep)
        if len(parts) < 2 or parts[0] == os.pardir:
            raise ValueError(f"{path} is not in a class subfolder of {folder}.")
        specimen = parts[1]
        if regex is not None:
            match = regex.search(parts[-1])
            if match is None or not (specimen := match[min(regex.groups, 1)]):
                raise ValueError(
                    f"The pattern '{regex.pattern}' finds no specimen in the name of {path}; "
                    "it must match every file name."
                )
        groups.append(ids.setdefault((parts[0], specimen), len(ids)))
    return np.array(groups, np.intp)


def _walk(folder: str, above: tuple[Path, ...] = ()) -> list[tuple[str, tuple[str, ...]]]:
    """List each image under a folder, with the names that lead to it."""
    real = Path(folder).resolve()
    if any(ancestor.is_relative_to(real) for ancestor in above):  # a link back up the tree
        return []
    found: list[tuple[str, tuple[str, ...]]] = []
    for name in sorted(os.listdir(folder)):
        path = os.path.join(folder, name)
        if name.startswith(".") or name in _JUNK:
            continue
        if os.path.isdir(path):
            found += [(image, (name, *parts)) for image, parts in _walk(path, (*above, real))]
        elif name.lower().endswith(_SUFFIXES):
            found.append((path, (name,)))
    return found
