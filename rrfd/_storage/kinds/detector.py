"""The defect detector in a file."""

from typing import Any

import numpy as np

from ..._core import kernels
from ..._features.embedding import VECTOR_ILLUMINATIONS
from ..._features.recipes import latest_recipe
from ..._io.channels import DEPTHS
from ..._learn.alarms import Alarms
from ..._learn.detector import Detector, Focus, Inspector
from ..._scenes.inspection import GRIDS
from ..._utils.checks import check_choice, check_count, check_positive
from ..archive import Reader, State
from ..fields import check_channels
from ..registry import Kind


def _pack(model: Detector, parameters: dict[str, Any] | None) -> State:
    inspector = model.inspector
    header = {
        "parameters": (parameters or {}) | model.parameters,
        **{
            name: getattr(inspector, name)
            for name in ("channels", "unit", "depth", "fullest", "focus")
        },
        "parts": model.alarms.parts,
        "high_scores": model.alarms.suspects,
        "near_copies": model.near_copies,
        "alpha": model.alpha,
    }
    arrays = {f"whiteners_{grid}": bank for grid, bank in enumerate(inspector.whiteners)}
    return State(
        latest_recipe(),
        header,
        arrays | {"scores": model.alarms.scores, "suspects": model.suspects},
    )


def _unpack(reader: Reader) -> Detector:
    header, parameters = reader.header, reader.header["parameters"]
    check_choice("illumination", parameters["illumination"], VECTOR_ILLUMINATIONS)
    channels = check_channels(header["channels"])
    size = kernels.window_size(channels)
    shape = size - 1 + (1 - size) % kernels.BLOCK_ROWS, size
    whiteners = tuple(
        reader.array(name, "f", name, *shape, mmap=False).astype(np.float32, copy=False)
        for name in (f"whiteners_{grid}" for grid in range(GRIDS))
    )
    scores = np.sort(reader.array("scores", "f", "scores", mmap=False)).astype(np.float64)
    if not all(map(len, whiteners)) or scores[0] <= 0 or header["depth"] not in DEPTHS:
        raise ValueError("its bank, its scores or its depth are impossible")
    usual, slack, alarm = map(float, header["focus"])
    inspector = Inspector(
        channels,
        parameters["illumination"],
        check_positive("unit", header["unit"]),
        header["depth"],
        whiteners,
        tuple(check_positive("fullest", header["fullest"][grid]) for grid in range(GRIDS)),
        Focus(usual, check_positive("slack", slack), alarm),
    )
    return Detector(
        inspector,
        Alarms(
            scores,
            check_count("parts", header["parts"]),
            check_count("high_scores", header["high_scores"], 0),
        ),
        reader.array("suspects", "i", "suspects", mmap=False),
        int(header["near_copies"]),
        check_count("downscale", parameters["downscale"]),
        bool(header["alpha"]),
    )


KIND = Kind(Detector, _pack, _unpack)
