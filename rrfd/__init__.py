"""Fast texture classification from a few labelled images, on a CPU."""

from importlib import import_module
from typing import TYPE_CHECKING

from . import datasets
from .describing import describe
from .descriptors import Descriptors, concatenate
from .distances import distance, pairwise_distances
from .errors import FormatError, ImageError
from .projection import radon

__version__ = "0.1.0"

__all__ = [
    "Descriptors",
    "FormatError",
    "ImageError",
    "KernelLFDA",
    "concatenate",
    "datasets",
    "describe",
    "distance",
    "pairwise_distances",
    "paper_classifier",
    "radon",
    "show_config",
]

# These load on first use, as scikit-learn, matplotlib and Dask are slow to import.
_LAZY_NAMES = {
    "KernelLFDA": "lfda",
    "paper_classifier": "paper",
    "show_config": "config",
}
_LAZY_MODULES = ("distributed", "paper", "plot")

if TYPE_CHECKING:
    from .config import show_config
    from .lfda import KernelLFDA
    from .paper import paper_classifier
else:

    def __getattr__(name: str) -> object:
        if name in _LAZY_MODULES:
            return import_module(f".{name}", __name__)
        if name in _LAZY_NAMES:
            return getattr(import_module(f".{_LAZY_NAMES[name]}", __name__), name)
        raise AttributeError(f"module 'rrfd' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
