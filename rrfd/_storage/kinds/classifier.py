"""The default classifier in a file."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._learn.classifier import Anchors, Classifier
from ..._learn.kernel_discriminant import KernelDiscriminant, Similarity
from ..._utils.checks import check_positive
from ..archive import Reader, State
from ..fields import (
    pack_descriptors,
    pack_embedding,
    pack_labels,
    unpack_descriptors,
    unpack_embedding,
    unpack_labels,
    unpack_settings,
)
from ..registry import Kind

# The arrays of each part, with a name for each size.
_SIMILARITY = {
    "centre": ("vector",),
    "metric": ("vector", "vector"),
    "landmarks": ("landmarks", "vector"),
}
_DISCRIMINANT = {
    "weights": ("weights", "classes"),
    "local_weights": ("local weights", "classes"),
    "factor": ("features", "features"),
    "centres": ("classes", "features"),
    "landmark_factor": ("landmarks", "landmarks"),
    "usual_novelty": ("held out",),
}


def _pack(classifier: Classifier, parameters: dict[str, Any] | None) -> State:
    fitted = classifier.discriminant
    accuracy = fitted.held_out_accuracy
    header, arrays = pack_labels(classifier.classes)
    header |= {
        "parameters": (parameters or {}) | classifier.parameters,
        "settings": classifier.settings.arguments,
        "embedding": pack_embedding(classifier.embedding),
        "radon_unit": fitted.similarity.radon_unit,
        "radon_weight": fitted.radon_weight,
        "shrinkage": fitted.shrinkage,
        "ridge": fitted.ridge,
        "held_out_accuracy": None if np.isnan(accuracy) else accuracy,
        "anchors": None,
    }
    arrays |= {name: getattr(fitted.similarity, name) for name in _SIMILARITY}
    arrays |= {name: getattr(fitted, name) for name in _DISCRIMINANT}
    if classifier.anchors is not None:
        header["anchors"], anchors = pack_descriptors(classifier.anchors.descriptors, "anchor_")
        arrays |= anchors
    return State(classifier.embedding.recipe, header, arrays)


def _unpack(reader: Reader) -> Classifier:
    header, classes = reader.header, unpack_labels(reader)
    settings, embedding, anchors = unpack_settings(reader, header), unpack_embedding(reader), None
    if not settings.local:
        raise ValueError("its settings lack the local key")
    if header["anchors"] is not None:
        described = unpack_descriptors(reader, header["anchors"], "anchor_")
        settings.check_matches(described.settings, ignore=["local"])
        anchors = Anchors(described, embedding)

    def arrays(shapes: Mapping[str, tuple[str, ...]]) -> dict[str, Any]:
        return {name: reader.array(name, "f", *shape, mmap=False) for name, shape in shapes.items()}

    reader.sizes["vector"] = len(embedding.local_names())
    similarity = Similarity(
        **arrays(_SIMILARITY), radon_unit=check_positive("radon_unit", header["radon_unit"])
    )
    features = reader.sizes["landmarks"] + reader.sizes.get("anchor_images", 0)
    reader.sizes |= {
        "features": features,
        "weights": features + 1,
        "local weights": len(similarity.landmarks) + 1,
    }
    discriminant = KernelDiscriminant(
        similarity,
        float(header["radon_weight"]),
        float(header["shrinkage"]),
        float(np.float64(header["held_out_accuracy"])),  # null is NaN
        ridge=check_positive("ridge", header["ridge"]),
        **arrays(_DISCRIMINANT),
    )
    return Classifier(classes, settings, embedding, anchors, discriminant)


KIND = Kind(Classifier, _pack, _unpack)
