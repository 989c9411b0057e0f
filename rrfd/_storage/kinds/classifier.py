"""The default classifier in a file."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..._features.embedding import Embedding
from ..._features.settings import thumbnail_settings
from ..._learn.classifier import Anchors, Classifier
from ..._learn.copy_counts import NearCopies
from ..._learn.footprint import Footprint
from ..._learn.kernel_discriminant import KernelDiscriminant
from ..._learn.similarity import Similarity, landmark_spacings
from ..._utils.checks import check_count, check_flag, check_positive
from ..._utils.limits import MIN_SIDE
from ..archive import Reader, State
from ..fields import (
    Packed,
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
    header, arrays = pack_labels(classifier.classes)
    numbers, fitted = _pack_discriminant(classifier.discriminant, "")
    header |= numbers | {
        "parameters": (parameters or {}) | classifier.parameters,
        "settings": classifier.settings.stored,
        "embedding": pack_embedding(classifier.embedding),
        "near_copies": [classifier.near_copies.images, classifier.near_copies.split_classes],
        "footprint": [classifier.footprint.side, classifier.footprint.cut_out],
        "anchors": None,
    }
    arrays |= fitted
    if classifier.anchors is not None:
        header["anchors"], anchors = pack_descriptors(classifier.anchors.descriptors, "anchor_")
        arrays |= anchors
    if classifier.grey is not None:
        header["grey"], fitted = _pack_discriminant(classifier.grey.discriminant, "grey_")
        arrays |= fitted
    return State(classifier.embedding.recipe, header, arrays)


def _pack_discriminant(fitted: KernelDiscriminant, prefix: str) -> Packed:
    accuracy = fitted.held_out_accuracy
    header = {
        "radon_unit": fitted.similarity.radon_unit,
        "radon_reach": reach if np.isfinite(reach := fitted.similarity.radon_reach) else None,
        "radon_weight": fitted.radon_weight,
        "shrinkage": fitted.shrinkage,
        "ridge": fitted.ridge,
        "held_out_accuracy": None if np.isnan(accuracy) else accuracy,
    }
    arrays = {name: getattr(fitted.similarity, name) for name in (*_SIMILARITY, "spacings")}
    arrays |= {name: getattr(fitted, name) for name in _DISCRIMINANT}
    return header, {prefix + name: array for name, array in arrays.items()}


def _unpack(reader: Reader) -> Classifier:
    header, classes = reader.header, unpack_labels(reader)
    settings, embedding = unpack_settings(reader, header), unpack_embedding(reader)
    if not settings.local:
        raise ValueError("its settings lack the local key")
    anchors = grey = None
    if header["anchors"] is not None:
        described = unpack_descriptors(reader, header["anchors"], "anchor_")
        compared = thumbnail_settings(settings) if settings.recipe.has_thumbnail else settings
        compared.check_matches(described.settings, ignore=["local"])
        anchors = Anchors(described, embedding)
    if "grey" in header:
        intensity = replace(embedding, channels=1)
        fitted = _unpack_discriminant(reader, header["grey"], "grey_", intensity, 0)
        grey = Classifier(classes, settings, intensity, None, fitted)
    anchor_count = reader.sizes.get("anchor_images", 0)
    fitted = _unpack_discriminant(reader, header, "", embedding, anchor_count)
    count, split = header.get("near_copies", NearCopies())
    copies = NearCopies(int(count), tuple(range(len(classes))[code] for code in split))
    side, cut_out = header.get("footprint", Footprint())
    footprint = Footprint(check_count("side", side, MIN_SIDE), check_flag("cut_out", cut_out))
    return Classifier(classes, settings, embedding, anchors, fitted, grey, copies, footprint)


def _unpack_discriminant(
    reader: Reader, header: dict[str, Any], prefix: str, embedding: Embedding, anchor_count: int
) -> KernelDiscriminant:
    sizes: dict[str, int | str] = {"classes": "classes", "vector": len(embedding.local_names())}

    def arrays(shapes: Mapping[str, tuple[str, ...]]) -> dict[str, Any]:
        return {
            name: reader.array(
                prefix + name, "f", *(sizes.get(size, prefix + size) for size in shape), mmap=False
            )
            for name, shape in shapes.items()
        }

    parts = arrays(_SIMILARITY)
    count = len(parts["landmarks"])
    if f"{prefix}spacings.npy" in reader.zip.namelist():
        parts |= arrays({"spacings": ("landmarks",)})
    else:  # a file of 0.1.0
        parts["spacings"] = landmark_spacings(parts["landmarks"])
    features, reach = count + anchor_count, header.get("radon_reach")
    sizes |= {"features": features, "weights": features + 1, "local weights": count + 1}
    return KernelDiscriminant(
        Similarity(
            **parts,
            radon_unit=check_positive("radon_unit", header["radon_unit"]),
            radon_reach=np.inf if reach is None else check_positive("radon_reach", reach),
        ),
        float(header["radon_weight"]),
        float(header["shrinkage"]),
        float(np.float64(header["held_out_accuracy"])),  # null is NaN
        ridge=check_positive("ridge", header["ridge"]),
        **arrays(_DISCRIMINANT),
    )


KIND = Kind(Classifier, _pack, _unpack)
