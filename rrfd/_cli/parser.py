"""The commands, and the options that all of them have."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from .. import __version__
from .streams import tell

# Each has a module of its name in ``commands``, which is imported only when it is chosen.
COMMANDS = {
    "demo": "classify, map and inspect photographs that ship with scikit-image",
    "evaluate": "measure a method on labelled images, or a saved model on a test set",
    "train": "fit a model to labelled images, to strokes, or to good parts",
    "inspect": "find defects with a saved detector",
    "predict": "classify images with a saved model",
    "audit": "rank labels by how likely they are to be wrong",
    "suggest": "pick the unlabelled images most worth labelling",
    "describe": "print images' vectors, or save their descriptors",
    "search": "find the most similar images",
    "segment": "map the textures in one image",
}


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        tell(f"{self.prog}: error: {message} (see {self.prog} --help)")
        self.exit(2)


def parse(words: Sequence[str]) -> Namespace:
    """The arguments. Their ``run`` is the chosen command's function."""
    top = _Parser(prog="rrfd", description="Tell textures apart, from a few labelled images.")
    top.add_argument("--version", action="version", version=__version__)
    parsers = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        parser = parsers.add_parser(name, help=summary, description=summary)
        if name in words[:1]:
            command = import_module(f".commands.{name}", __package__)
            command.add_arguments(parser)
            parser.set_defaults(run=command.run)
            _add_shared_options(parser)
    return top.parse_args(words)


def _add_shared_options(parser: ArgumentParser) -> None:
    shared = parser.add_argument_group("shared options")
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
