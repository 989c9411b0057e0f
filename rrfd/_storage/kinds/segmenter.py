"""The segmenter in a file."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._core import kernels
from ..._features.embedding import VECTOR_ILLUMINATIONS
from ..._features.recipes import latest_recipe
from ..._io.channels import DEPTHS
from ..._learn.pixel_choice import LEVELS, SMOOTHINGS
from ..._learn.segmenter import PixelClassifier
from ..._scenes.exposure import Exposures
from ..._scenes.pixel_features import Network, PixelFeatures
from ..._utils.checks import check_choice, check_count, check_flag
from ..archive import Reader, State
from ..fields import check_channels, pack_labels, unpack_labels
from ..registry import Kind


def _pack(model: PixelClassifier, parameters: dict[str, Any] | None) -> State:
    header, arrays = pack_labels(model.classes)
    header |= {
        "parameters": (parameters or {}) | model.parameters,
        "channels": model.features.channels,
        "level": model.features.level,
        "smoothing": model.smoothing,
        "held_out_score": None if np.isnan(model.held_out_score) else model.held_out_score,
        "alpha": model.alpha,
        "depth": model.exposures.depth,
    }
    arrays |= {"exposures": model.exposures.known, "patches": model.exposures.patches}
    return State(latest_recipe(), header, arrays | model.network._asdict())


def _unpack(reader: Reader) -> PixelClassifier:
    header, classes, parameters = reader.header, unpack_labels(reader), reader.header["parameters"]
    check_choice("illumination", parameters["illumination"], VECTOR_ILLUMINATIONS)
    if not (
        header["level"] in LEVELS
        and header["smoothing"] in SMOOTHINGS
        and header["depth"] in DEPTHS
        and classes.dtype.kind in "iu"
        and len(classes) <= kernels.MAX_CLASSES
    ):
        raise ValueError("its settings are none that a fit chooses")
    oriented = check_flag("oriented", parameters["oriented"])
    features = PixelFeatures(check_channels(header["channels"]), oriented, int(header["level"]))

    def array(name: str, dtype: type, *shape: int | str) -> NDArray[Any]:
        return reader.array(name, "f", *shape, mmap=False).astype(dtype, copy=False)

    known, patches = (array(name, np.float64, name, 2) for name in ("exposures", "patches"))
    if not len(known) or known[:, 1].min() <= 0 or (patches[:, 1] < 0).any():
        raise ValueError("its exposures are impossible")
    network = Network(
        array("first", np.float32, features.count, kernels.HIDDEN),
        array("second", np.float32, kernels.HIDDEN, "classes"),
        array("bias", np.float32, "classes"),
    )
    return PixelClassifier(
        classes,
        features,
        Exposures(parameters["illumination"], header["depth"], known, patches),
        network,
        float(header["smoothing"]),
        float(np.float64(header["held_out_score"])),  # null is NaN
        check_count("downscale", parameters["downscale"]),
        bool(header["alpha"]),
    )


KIND = Kind(PixelClassifier, _pack, _unpack)
