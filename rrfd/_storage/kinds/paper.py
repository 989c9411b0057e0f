"""The paper's classifier in a file. Its parameters are a list, with an entry for each step."""

import math
from typing import Any

from ..._learn.paper import DistanceKernel, PairVotes, PaperModel
from ..._utils.checks import check_positive
from ..._utils.types import Floats
from ..archive import Reader, State
from ..fields import pack_descriptors, pack_labels, unpack_descriptors, unpack_labels
from ..registry import Kind


def _pack(model: PaperModel, parameters: list[dict[str, Any]] | None) -> State:
    kernel, settings = model.kernel, model.kernel.training.settings
    fixed_by_fitting: list[dict[str, Any]] = [
        {name: value for name, value in settings.arguments.items() if name != "local"},
        {"illumination": kernel.illumination, "sigma": kernel.sigma},
        {"kernel": "precomputed"},
        {},
    ]
    steps = zip(parameters or [{}] * 4, fixed_by_fitting, strict=True)
    header, arrays = pack_labels(model.votes.classes)
    header["training"], training = pack_descriptors(kernel.training, "training_")
    header |= {"parameters": [given | fixed for given, fixed in steps], "width": kernel.width}
    fitted = {
        "alphas": model.alphas,
        "eigenvalues": model.eigenvalues,
        "coef": model.votes.coef,
        "intercept": model.votes.intercept,
    }
    return State(settings.recipe, header, arrays | training | fitted)


def _unpack(reader: Reader) -> PaperModel:
    _, kernel, lfda, _ = reader.header["parameters"]
    if lfda["kernel"] != "precomputed":
        raise ValueError("its LFDA has a kernel of its own")
    training = unpack_descriptors(reader, reader.header["training"], "training_")
    width, classes = check_positive("width", reader.header["width"]), unpack_labels(reader)
    pairs = math.comb(len(classes), 2)

    def array(name: str, *shape: int | str) -> Floats:
        return reader.array(name, "f", *shape, mmap=False)

    return PaperModel(
        DistanceKernel(training, kernel["illumination"], kernel["sigma"], width),
        array("alphas", "training_images", "components"),
        array("eigenvalues", "components"),
        PairVotes(classes, array("coef", pairs, "components"), array("intercept", pairs)),
    )


KIND = Kind(PaperModel, _pack, _unpack)
