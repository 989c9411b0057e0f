"""Fast texture classification from a few labelled images, on a CPU."""

from importlib import import_module
from typing import TYPE_CHECKING

from . import datasets
from .describing import describe
from .descriptors import Descriptors, concatenate
from .distances import distance, pairwise_distances
from .errors import FormatError, ImageError
from .projection import radon
from .windows import describe_regions, describe_windows

__version__ = "0.1.0"

__all__ = [
    "Descriptors",
    "FormatError",
    "ImageError",
    "KernelLFDA",
    "RRFDClassifier",
    "RRFDTransformer",
    "TextureIndex",
    "concatenate",
    "datasets",
    "describe",
    "describe_regions",
    "describe_windows",
    "distance",
    "load",
    "pairwise_distances",
    "paper_classifier",
    "radon",
    "save",
    "segment",
    "show_config",
]

# These load on first use, as scikit-learn, matplotlib and Dask are slow to import.
_LAZY_NAMES = {
    "KernelLFDA": "lfda",
    "paper_classifier": "paper",
    "show_config": "config",
    "RRFDTransformer": "transformer",
    "RRFDClassifier": "classifier",
    "TextureIndex": "search",
    "segment": "segmentation",
    "save": "storage",
    "load": "storage",
}
_LAZY_MODULES = ("distributed", "paper", "plot")

if TYPE_CHECKING:
    from . import distributed as distributed
    from . import paper as paper
    from . import plot as plot
    from .classifier import RRFDClassifier
    from .config import show_config
    from .lfda import KernelLFDA
    from .paper import paper_classifier
    from .search import TextureIndex
    from .segmentation import segment
    from .storage import load, save
    from .transformer import RRFDTransformer
else:

    def __getattr__(name: str) -> object:
        if name in _LAZY_MODULES:
            return import_module(f".{name}", __name__)
        if name in _LAZY_NAMES:
            return getattr(import_module(f".{_LAZY_NAMES[name]}", __name__), name)
        raise AttributeError(f"module 'rrfd' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
