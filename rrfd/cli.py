"""The ``rrfd`` command: its arguments and its errors. rrfd.commands does the work."""

import argparse
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from . import __version__
from .text import printable

_EXTRAS = {
    "skimage": "demo",
    "matplotlib": "plot",
    "dask": "distributed",
    "distributed": "distributed",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {printable(message)} (see {self.prog} --help)\n")


def _sigma(text: str) -> float | str:
    return text if text == "median" else float(text)


_sigma.__name__ = "number or 'median'"  # argparse names the type in its message

_OPTIONS: dict[str, dict[str, Any]] = {
    "--method": {
        "choices": ["auto", "paper"],
        "default": "auto",
        "help": "RRFDClassifier (default), or the paper's classifier",
    },
    "--illumination": {
        "choices": ["gain", "affine", "none", "paper"],
        "help": "the change of light to ignore (default: gain; paper for the paper's method)",
    },
    "--oriented": {"action": "store_true", "help": "keep the texture's direction"},
    "--downscale": {
        "type": int,
        "default": 1,
        "metavar": "K",
        "help": "first average blocks of K × K pixels",
    },
    "--angle-step": {
        "type": float,
        "default": 30,
        "metavar": "DEGREES",
        "help": "between projections (default: 30)",
    },
    "--bin-size": {
        "type": float,
        "default": 0.1,
        "metavar": "WIDTH",
        "help": "of the invariants' bins (default: 0.1)",
    },
    "--projection": {
        "choices": ["mean", "sum"],
        "help": "default: mean; sum for the paper's method",
    },
    "--sigma": {
        "type": _sigma,
        "help": "the paper's kernel width (default: 55); use median for grey images",
    },
    "--group-pattern": {
        "metavar": "REGEX",
        "help": "its first group in a file's name is the specimen (default: the subfolder)",
    },
    "--ignore-folders": {
        "action": "store_true",
        "help": "folders within a class are not specimens",
    },
    "--scheduler": {"metavar": "ADDRESS", "help": "work on this Dask cluster"},
}
_LOOKING = ["--illumination", "--oriented", "--downscale"]
_LEARNING = list(_OPTIONS)


def parser() -> argparse.ArgumentParser:
    top = _Parser(prog="rrfd", description="Tell textures apart, from a few labelled images.")
    top.add_argument("--version", action="version", version=__version__)
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, options: Sequence[str]) -> Any:
        sub = commands.add_parser(name, help=summary, description=summary)
        shared = sub.add_argument_group("shared options")
        for option in options:
            shared.add_argument(option, **_OPTIONS[option])
        shared.add_argument("--jobs", type=int, metavar="N", help="threads (default: all cores)")
        styles = shared.add_mutually_exclusive_group()
        for style in ("json", "csv"):
            styles.add_argument(
                f"--{style}",
                dest="style",
                action="store_const",
                const=style,
                default="table",
                help=f"print {style.upper()}, not a table",
            )
        return sub.add_argument

    command("demo", "classify photographs that ship with scikit-image", ["--method"])

    add = command("evaluate", "measure the accuracy on a labelled folder", _LEARNING)
    add("folder", help="one subfolder a class")
    add("--train-per-class", type=int, metavar="T", help="training images a class (default: 5)")
    add("--splits", type=int, default=10, metavar="N", help="random splits (default: 10)")
    add("--seed", type=int, default=0, help="of the splits (default: 0)")
    add("--leave-one-out", action="store_true", help="use each image's nearest neighbour instead")

    add = command("train", "fit a classifier to a labelled folder", _LEARNING)
    add("folder", help="one subfolder a class")
    add("-o", "--output", required=True, metavar="MODEL", help="the file to write")

    add = command("predict", "classify images with a saved model", ["--scheduler"])
    add("model", help="a file from rrfd train")
    add("images", nargs="+", help="files or folders")
    add(
        "--reject",
        type=float,
        metavar="SHARE",
        help="answer unknown for strange images, and for about this share of familiar ones",
    )

    add = command(
        "describe",
        "print images' vectors, or save their descriptors",
        [*_LOOKING, "--angle-step", "--bin-size", "--projection", "--scheduler"],
    )
    add("images", nargs="+", help="files or folders")
    add("-o", "--output", metavar="FILE", help="save descriptors here, and list their rows")

    add = command("search", "find the most similar images", [*_LOOKING, "--scheduler"])
    add("collection", help="a folder of images, or a saved index")
    add("queries", nargs="*", help="files or folders")
    add("-k", "--neighbors", type=int, default=5, metavar="K", help="for each query (default: 5)")
    add("-o", "--output", metavar="INDEX", help="save the index here")

    add = command("segment", "map the textures in one image", _LOOKING)
    add("image")
    add("-n", "--textures", type=int, metavar="N", help="find this many, with no training")
    add("--model", help="or use the classes of this file from rrfd train")
    add("-o", "--output", metavar="MAP", help="write each pixel's number to a .png, .tif or .npy")
    add("--plot", metavar="FIGURE", help="draw the map over the image, into this file")
    add("--window", type=int, help="default: 32, or 64 with a model")
    add("--stride", type=int, default=8, help="default: 8")
    return top


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. The exit code is 1 if it failed or skipped a file, and 2 for bad arguments."""
    arguments = parser().parse_args(argv)
    for library in ("tifffile", "imagecodecs"):  # their warnings would repeat our one line
        logging.getLogger(library).setLevel(logging.CRITICAL)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        from .commands import Job

        return Job(arguments).run()
    except KeyboardInterrupt:
        # End as the signal would have, without waiting for a thread in a long library call.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
        return 130
    except BrokenPipeError:  # the reader left, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except ModuleNotFoundError as error:
        extra = _EXTRAS.get((error.name or "").partition(".")[0])
        message = f"{error}; install rrfd with its [{extra}] extra." if extra else str(error)
    except (ValueError, OSError, MemoryError) as error:
        message = str(error) or "out of memory."
    print(f"rrfd: error: {printable(message)}", file=sys.stderr)
    return 1
