"""What the commands that take a labelled folder, or a table of labels, share."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._io.folders import folder_of_classes
from .._io.table_text import is_table
from .._utils.numbering import by_appearance
from .._utils.text import Row
from .._utils.types import Codes
from ..datasets import load_folder, load_table, specimen_groups
from ..evaluation import DEFAULT, PAPER, Method
from .options import (
    RADON_OPTIONS,
    add_method_option,
    add_radon_options,
    add_scheduler_option,
    add_vector_options,
    given,
    given_settings,
)


def _sigma(text: str) -> float | str:
    return text if text == "median" else float(text)


_sigma.__name__ = "number or 'median'"  # argparse names the type in its message


def add_collection_arguments(parser: ArgumentParser, folder: str = "one subfolder a class") -> None:
    """The arguments that ``list_folder`` reads."""
    parser.add_argument("folder", help=f"a CSV of files and labels, or a folder: {folder}")
    parser.add_argument(
        "--group-pattern",
        metavar="REGEX",
        help="its first group in a file's name is the specimen (default: a table's group column, "
        "or else the subfolder)",
    )
    parser.add_argument(
        "--ignore-folders", action="store_true", help="folders within a class are not specimens"
    )


def add_labelled_arguments(parser: ArgumentParser, folder: str) -> None:
    """Those, and the choice of a classifier."""
    add_collection_arguments(parser, folder)
    add_method_option(parser)
    add_vector_options(parser)
    add_radon_options(parser)
    parser.add_argument(
        "--sigma",
        type=_sigma,
        help=f"the paper's kernel width (default: {PAPER.sigma:g}); use median for grey images",
    )
    add_scheduler_option(parser)


def chosen_method(arguments: Namespace) -> Method:
    method = PAPER if arguments.method == "paper" else DEFAULT
    if given(arguments, *(["oriented"] if method.paper else ["projection", "sigma"])):
        raise ValueError(
            "--projection and --sigma belong to --method paper, and --oriented to auto."
        )
    settings = replace(method.settings, **given_settings(arguments))
    if not method.paper:
        settings = replace(settings, recipe=settings.recipe.for_models)
    options = given(arguments, "illumination", "oriented", "sigma")
    return replace(method, settings=settings, **options)


def refuse_class_options(arguments: Namespace, beside: str, *others: str) -> None:
    """Refuse the options that only a classifier of whole images has, and these others."""
    options = (*RADON_OPTIONS, "recipe", "sigma", "group_pattern", "scheduler", *others)
    switches = {"method": arguments.method == "paper", "ignore_folders": arguments.ignore_folders}
    names = [*given(arguments, *options), *(name for name, on in switches.items() if on)]
    if names:
        raise ValueError(f"--{names[0].replace('_', '-')} does not go with {beside}; leave it out.")


def list_folder(arguments: Namespace) -> tuple[list[str], NDArray[Any], Codes | None]:
    """The paths and labels of the folder or table, and its groups if any two files share one."""
    folder, named = arguments.folder, None
    if is_table(folder):
        paths, labels, named = load_table(folder)
        folder = folder_of_classes(paths, labels)  # so that listing a folder loses no specimens
    else:
        paths, labels = load_folder(folder)
    if arguments.group_pattern:
        groups = specimen_groups(paths, arguments.folder, arguments.group_pattern)
    elif named is not None:
        if arguments.ignore_folders:
            raise ValueError(
                f"The groups come from a column of {arguments.folder}, not from folders. Leave out "
                "--ignore-folders; to do without groups, remove that column."
            )
        groups = by_appearance(named)
    elif folder is None or arguments.ignore_folders:
        return paths, labels, None
    else:
        groups = specimen_groups(paths, folder)
    return paths, labels, groups if len(np.unique(groups)) < len(groups) else None


def copies_summary(count: int, single_specimen_classes: NDArray[Any]) -> Row:
    """What a command says of the near copies that were found."""
    if not single_specimen_classes.size:
        return {"near_copies": count} if count else {}
    names = ", ".join(map(repr, single_specimen_classes.tolist()))
    note = f"near copies make up the classes {names}, so copies were not all held out together"
    return {"near_copies": count, "note": note}
