"""List the images in folders and tables, with their labels and specimens. None is decoded."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ._io.folders import folder_of_classes, images_among, walk
from ._io.table_text import is_table
from ._io.tables import read_table
from ._utils.numbering import by_appearance
from ._utils.types import StrPath

__all__ = [
    "list_images",
    "load_defects",
    "load_folder",
    "load_table",
    "pair_files",
    "specimen_groups",
]

# What people add to an image's name to name its label image.
_LABEL_ENDING = re.compile(
    r"[-_. ](masks?|labels?|gt|seg|segmentation|scribbles?|annotations?)$", re.IGNORECASE
)


def load_folder(folder: StrPath) -> tuple[list[str], NDArray[np.str_]]:
    """List the images of a folder that has one subfolder for each class.

    Nested folders belong to their top class. A file is an image by its extension or by its first
    bytes. Hidden files and folders, what operating systems leave behind and empty classes are
    skipped. If a class holds no image, but files other than notes and tables, those are listed, so
    that reading them says what is wrong.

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
        if is_table(folder):
            fix = "give it to load_table, or " + fix
        if os.path.exists(folder):
            raise NotADirectoryError(f"{folder} is a file; {fix}")
        raise FileNotFoundError(f"{folder} does not exist; {fix}")
    classes: dict[str, list[str]] = {}
    for path, parts in walk(folder):
        if len(parts) > 1:
            classes.setdefault(parts[0], []).append(path)
    found = [(path, label) for label, paths in classes.items() for path in images_among(paths)]
    if not found:
        raise ValueError(
            f"{folder} has no subfolder with images. Put each class in its own subfolder, as in "
            f"{os.path.join(folder, 'brick', '1.png')}."
        )
    return [path for path, _ in found], np.array([label for _, label in found])


def load_table(path: StrPath) -> tuple[list[str], NDArray[np.str_], NDArray[np.str_] | None]:
    """List the images of a table of files, labels and, optionally, groups.

    The table is UTF-8 text with commas, semicolons or tabs. Its header names the columns ``file``,
    ``label`` and ``group``, or uses other usual words such as ``path``, ``class`` and ``patient``.
    Other columns, empty rows, a title and spaces around cells are ignored.

    Parameters
    ----------
    path : path
        The CSV file. The paths in it are absolute, or relative to its folder.

    Returns
    -------
    paths : list of str
        In the table's order. A row that repeats another is dropped.
    labels : ndarray of str
        The class of each path, as typed: ``007`` is not ``7``, and ``NA`` is a class.
    groups : ndarray of str, or None
        The specimen of each path, as typed. None if there is no such column, or it is empty.

    Raises
    ------
    FileNotFoundError
        If there is no such table.
    ValueError
        If it is unreadable or ambiguous, or a file, label or group is missing. Rows are named by
        the numbers that a spreadsheet shows.
    """
    paths, labels, groups = read_table(os.fspath(path))
    return paths, np.array(labels), None if groups is None else np.array(groups)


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
        found = images_among([file for file, _ in walk(path)]) if os.path.isdir(path) else [path]
        if not found:
            raise ValueError(f"{path} holds no image files (.png, .jpg, .tif and the like).")
        paths += found
    return paths


def pair_files(images: StrPath, labels: StrPath) -> tuple[list[str], list[str]]:
    """Pair label images with the images of the same name.

    Extensions and letter case may differ, and a label image's name may end in a word such as
    ``_mask`` or ``-labels``. Images that have no label image are left out.

    Parameters
    ----------
    images : path
        A folder, searched at any depth, or one file.
    labels : path
        A folder with the same layout, which may be the same one, or one file.

    Returns
    -------
    images : list of str
        The image of each label image.
    labels : list of str
        The label images, sorted by name.

    Raises
    ------
    ValueError
        If a label image has no image, or could belong to two.
    """
    given, marked = list_images(images), list_images(labels)
    if not (os.path.isdir(images) or os.path.isdir(labels)):
        return given, marked
    if os.path.realpath(images) == os.path.realpath(labels):
        marked = [path for path in marked if _LABEL_ENDING.search(Path(path).stem)]
    by_name: dict[str, list[str]] = {}
    own = set(map(os.path.realpath, marked))
    for path in given:
        if os.path.realpath(path) not in own:
            by_name.setdefault(_name_within(path, images), []).append(path)
    paired = []
    for path in marked:
        name = _name_within(path, labels)
        found = by_name.get(name) or by_name.get(_LABEL_ENDING.sub("", name), [])
        if len(found) != 1:
            problem = f"could belong to {' or '.join(found)}" if found else "has no image"
            raise ValueError(
                f"The label image {path} {problem}; {os.fspath(images)} must hold one image of "
                "the same name."
            )
        paired += found
    if not paired:
        raise ValueError(f"{os.fspath(labels)} holds no label image, named like a_mask.png.")
    return paired, marked


def load_defects(folder: StrPath) -> tuple[list[str], NDArray[np.bool_], list[str | None]]:
    """List a test set for defects, from a table or in the layout of MVTec AD.

    That layout is ``test/good``, ``test/KIND`` for each kind of defect, and optionally
    ``ground_truth/KIND/NAME_mask.png``.

    Parameters
    ----------
    folder : path
        The ``test`` folder, or the one that holds it. Or a table as for `load_table`, whose labels
        are ``good`` or anything else. Its files have outlines if they lie in that layout.

    Returns
    -------
    paths : list of str
        Sorted by kind, then by name; or in the table's order.
    faulty : ndarray of bool
        False for the images in ``good``.
    outlines : list of str or None
        The file of each image's faulty pixels, if it has one.

    Raises
    ------
    ValueError
        If no image is ``good``.
    """
    if is_table(folder):
        paths, kinds, _ = load_table(folder)
        test = folder_of_classes(paths, kinds)
        lack = f"{os.fspath(folder)} has no row labelled good. Give the good images that label."
    else:
        test = os.path.join(folder, "test")
        test = test if os.path.isdir(test) else os.fspath(folder)
        paths, kinds = load_folder(test)
        lack = (
            f"{test} has no subfolder named good. Put the good test images there, and the faulty "
            "ones in a subfolder for each kind."
        )
    faulty = np.char.lower(kinds) != "good"
    if faulty.all():
        raise ValueError(lack)
    outlines = {} if test is None else _outlines(test)
    return paths, faulty, [outlines.get(os.path.abspath(path)) for path in paths]


def _outlines(test: str) -> dict[str, str]:
    """The file in ``ground_truth`` of each image that has one, by the image's absolute path."""
    test = os.path.abspath(test)
    truth = os.path.join(os.path.dirname(test), "ground_truth")
    return dict(zip(*pair_files(test, truth), strict=True)) if os.path.isdir(truth) else {}


def _name_within(path: str, folder: StrPath) -> str:
    """A file's path from the folder, without its extension, in one spelling."""
    name = os.path.relpath(path, folder) if os.path.isdir(folder) else os.path.basename(path)
    return unicodedata.normalize("NFC", os.path.splitext(name)[0].casefold()).removesuffix(".ome")


def specimen_groups(
    paths: Iterable[StrPath], folder: StrPath, pattern: str | re.Pattern[str] | None = None
) -> NDArray[np.intp]:
    """Say which images show the same specimen, so that a split can keep them together.

    Parameters
    ----------
    paths : iterable of paths
        Images under `folder`, as `load_folder` lists them. With a pattern, any images.
    folder : path
        The folder that holds the classes. A pattern makes no use of it.
    pattern : str or re.Pattern, optional
        A regular expression, searched for in each file name. Its first capture group, or else
        the whole match, names the specimen. Without it, the folders just below a class are its
        specimens, and a file directly in a class is a specimen of its own. A deeper folder also
        joins the specimens that hold one of its name, unless two of them are in one class: then
        the name is taken for a part that any specimen may have, such as ``left`` or ``day1``.

    Returns
    -------
    ndarray of int
        A group for each path, numbered from 0 in order of appearance. Equal names are one specimen
        in every class, as one patient may give both healthy and diseased tissue.

    Raises
    ------
    ValueError
        If the pattern is invalid or misses a name, or a path is not in a class of `folder`.
    """
    from scipy.cluster.hierarchy import DisjointSet  # slow to import

    try:
        regex = None if pattern is None else re.compile(pattern)
    except re.error as error:
        raise ValueError(f"The pattern '{pattern}' is not a regular expression: {error}.") from None
    names: list[str] = []
    nested: list[list[str]] = []
    for path in paths:
        if regex is None:
            parts = os.path.relpath(path, folder).split(os.sep)
            if len(parts) < 2 or parts[0] == os.pardir:
                raise ValueError(f"{path} is not in a class subfolder of {folder}.")
            names.append(parts[1] if len(parts) > 2 else os.path.join(*parts))
            nested.append(parts[:-1])
            continue
        match = regex.search(os.path.basename(path))
        if match is None or not (specimen := match[min(regex.groups, 1)]):
            raise ValueError(
                f"The pattern '{regex.pattern}' finds no specimen in the name of {path}; "
                "it must match every file name."
            )
        names.append(specimen)
    specimens = DisjointSet(names)
    for first, second in _shared_folders(nested):
        specimens.merge(first, second)
    return by_appearance(specimens[name] for name in names)


def _shared_folders(nested: list[list[str]]) -> Iterator[tuple[str, str]]:
    """Pairs of specimen folders that a name at any depth joins, given each image's folders."""
    holders: dict[str, set[tuple[str, str]]] = {}
    for label, *folders in nested:
        for name in folders:
            holders.setdefault(name, set()).add((label, folders[0]))
    for places in holders.values():
        if len(dict(places)) == len(places):  # at most once in each class
            yield from pairwise(specimen for _, specimen in places)
