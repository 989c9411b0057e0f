"""Options that several commands have.

An option that is not given is None and is not passed on, so the library's default applies.
"""

import inspect
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any

from .._core import kernels
from .._features.embedding import Embedding
from .._features.recipes import RECIPES, chosen_recipe, latest_recipe
from .._learn.paper import PAPER_ILLUMINATION, PAPER_PROJECTION
from .._radon.settings import PROJECTIONS, RadonSettings

# By their names in the library.
VECTOR_OPTIONS = ("illumination", "oriented", "downscale", "recipe")
RADON_OPTIONS = ("angle_step", "bin_size", "projection")


def default_of(function: Callable[..., Any], parameter: str) -> Any:
    """The library's default for one parameter."""
    return inspect.signature(function).parameters[parameter].default


def given(arguments: Namespace, *names: str) -> dict[str, Any]:
    """Those of these options that the user gave."""
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def add_vector_options(parser: ArgumentParser, recipe: bool = True) -> None:
    parser.add_argument(
        "--illumination",
        choices=kernels.ILLUMINATIONS,
        help=f"the change of light to ignore (default: {Embedding.illumination}; "
        f"{PAPER_ILLUMINATION} for the paper's method)",
    )
    parser.add_argument(
        "--oriented", action="store_true", default=None, help="keep the texture's direction"
    )
    parser.add_argument(
        "--downscale", type=int, metavar="K", help="first average blocks of K × K pixels"
    )
    parser.set_defaults(recipe=None)
    if recipe:
        parser.add_argument(
            "--recipe",
            type=int,
            choices=list(RECIPES),
            help=f"the version of the vectors (default: {latest_recipe().number})",
        )


def add_radon_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--angle-step",
        type=float,
        metavar="DEGREES",
        help=f"between projections (default: {RadonSettings.angle_step:g})",
    )
    parser.add_argument(
        "--bin-size",
        type=float,
        metavar="WIDTH",
        help=f"of the invariants' bins (default: {RadonSettings.bin_size:g})",
    )
    parser.add_argument(
        "--projection",
        choices=PROJECTIONS,
        help=f"default: {RadonSettings.projection}; {PAPER_PROJECTION} for the paper's method",
    )


def add_method_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--method",
        choices=["auto", "paper"],
        default="auto",
        help="RRFDClassifier (default), or the paper's classifier",
    )


def add_scheduler_option(parser: ArgumentParser) -> None:
    parser.add_argument("--scheduler", metavar="ADDRESS", help="work on this Dask cluster")


def add_force_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--force", action="store_true", help="let an output replace any file but an input"
    )


def add_mask_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--mask", metavar="IMAGE", help="leave out where this is black or transparent")
    add("--nodata", type=float, metavar="VALUE", help="leave out pixels of this value, or nan")


def given_settings(arguments: Namespace) -> dict[str, Any]:
    """The descriptors' settings that the user gave, and the recipe."""
    return given(arguments, *RADON_OPTIONS, "downscale") | {
        "recipe": chosen_recipe(arguments.recipe)
    }


def refuse_vector_options(arguments: Namespace, fixed_by: str) -> None:
    for name, value in given(arguments, *VECTOR_OPTIONS).items():
        if (name, value) != ("downscale", 1):
            raise ValueError(f"--{name} is fixed by {fixed_by}.")


def refuse_radon_options(arguments: Namespace, what: str) -> None:
    if RadonSettings(**given(arguments, "angle_step", "projection")) != RadonSettings():
        raise ValueError(f"{what} uses vectors, which fix --angle-step and --projection.")
