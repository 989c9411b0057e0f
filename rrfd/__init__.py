"""Fast texture classification from a few labelled images, on a CPU."""

from . import datasets
from .describing import describe
from .descriptors import Descriptors, concatenate
from .distances import distance, pairwise_distances
from .errors import FormatError, ImageError
from .projection import radon

__version__ = "0.1.0"
