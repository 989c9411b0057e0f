"""Fitted estimators as a header and plain arrays, and back."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .archive import Reader
from .classifier import Anchors, RRFDClassifier
from .embedding import Embedding
from .model import Model, Similarity
from .paper import paper_classifier
from .search import TextureIndex
from .settings import Settings, check_positive
from .stored_descriptors import Packed, pack_descriptors, stored_channels, unpack_descriptors
from .transformer import RRFDTransformer

_SIMILARITY = {
    "centre": ("vector",),
    "metric": ("vector", "vector"),
    "landmarks": ("landmarks", "vector"),
}
_MODEL = {
    "weights": ("weights", "classes"),
    "local_weights": ("local weights", "classes"),
    "factor": ("features", "features"),
    "centres": ("classes", "features"),
    "landmark_factor": ("landmarks", "landmarks"),
    "usual_novelty": ("held out",),
}


def pack(estimator: object) -> Packed:
    for kind, (cls, packer, _) in _KINDS.items():
        if isinstance(estimator, cls):
            check_is_fitted(estimator, "embedding_" if cls is RRFDTransformer else None)
            header, arrays = packer(estimator)
            return {"kind": kind, **header}, arrays
    raise TypeError(
        f"rrfd.save takes descriptors, or a fitted RRFDClassifier, paper_classifier(), "
        f"RRFDTransformer or TextureIndex, and then a path; it got {type(estimator).__name__}."
    )


def unpack(reader: Reader) -> object:
    return _KINDS[reader.header["kind"]][2](reader, reader.header)


def _pack_labels(classes: NDArray[Any]) -> Packed:
    """pandas gives labels as objects, which only pickle could store as they are."""
    boxed = classes.dtype == object
    return {"boxed_labels": boxed}, {"classes": np.array(classes.tolist()) if boxed else classes}


def _unpack_labels(reader: Reader, header: dict[str, Any]) -> NDArray[Any]:
    classes = reader.array("classes", "UbiufSM", "classes", mmap=False)
    if len(classes) < 2:
        raise ValueError("it has too few classes")
    return classes.astype(object) if header["boxed_labels"] else classes


def _unpack_embedding(header: dict[str, Any]) -> Embedding:
    stored_channels(header["embedding"])
    return Embedding(**header["embedding"])


def _pack_classifier(classifier: RRFDClassifier) -> Packed:
    model = classifier.model_
    header, arrays = _pack_labels(classifier.classes_)
    header |= {
        "parameters": classifier.get_params(),
        "settings": asdict(classifier.settings_),
        "embedding": asdict(classifier.embedding_),
        "radon_unit": model.similarity.radon_unit,
        "radon_weight": model.radon_weight,
        "shrinkage": model.shrinkage,
        "ridge": model.ridge,
        "held_out_accuracy": None if np.isnan(model.held_out_accuracy) else model.held_out_accuracy,
        "anchors": None,
    }
    arrays |= {name: getattr(model.similarity, name) for name in _SIMILARITY}
    arrays |= {name: getattr(model, name) for name in _MODEL}
    if classifier.anchors_ is not None:
        header["anchors"], anchors = pack_descriptors(classifier.anchors_.descriptors, "anchor_")
        arrays |= anchors
    return header, arrays


def _unpack_classifier(reader: Reader, header: dict[str, Any]) -> RRFDClassifier:
    classifier = RRFDClassifier(**header["parameters"])
    classifier.classes_ = _unpack_labels(reader, header)
    classifier.settings_ = Settings(**header["settings"])
    if not classifier.settings_.local:
        raise ValueError("its settings lack the local key")
    classifier.embedding_ = embedding = _unpack_embedding(header)
    classifier.anchors_ = None
    if header["anchors"] is not None:
        anchors = unpack_descriptors(reader, header["anchors"], "anchor_")
        classifier.settings_.check_matches(anchors.settings, ignore=["local"])
        classifier.anchors_ = Anchors(anchors, embedding)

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
    classifier.model_ = Model(
        similarity,
        float(header["radon_weight"]),
        float(header["shrinkage"]),
        float(np.float64(header["held_out_accuracy"])),  # null is NaN
        ridge=check_positive("ridge", header["ridge"]),
        **arrays(_MODEL),
    )
    return classifier


def _pack_paper(pipeline: Pipeline) -> Packed:
    steps = [step for _, step in pipeline.steps]
    if (
        list(map(type, steps)) != [type(step) for step in paper_classifier()]
        or steps[2].kernel != "precomputed"
    ):
        raise TypeError("Of pipelines, rrfd.save takes only paper_classifier()'s four steps.")
    _, kernel, lfda, svm = steps
    header, arrays = _pack_labels(svm.classes_)
    header["training"], training = pack_descriptors(kernel.descriptors_, "training_")
    header |= {"parameters": [step.get_params() for step in steps], "width": kernel.width_}
    fitted = {
        "alphas": lfda.alphas_,
        "eigenvalues": lfda.eigenvalues_,
        "coef": svm.coef_,
        "intercept": svm.intercept_,
    }
    return header, arrays | training | fitted


def _unpack_paper(reader: Reader, header: dict[str, Any]) -> Pipeline:
    pipeline = paper_classifier()
    steps = zip(pipeline.steps, header["parameters"], strict=True)
    describer, kernel, lfda, svm = (
        step.set_params(**parameters) for (_, step), parameters in steps
    )
    if lfda.kernel != "precomputed":
        raise ValueError("its LFDA has a kernel of its own")
    kernel.descriptors_ = unpack_descriptors(reader, header["training"], "training_")
    describer.settings.check_matches(kernel.descriptors_.settings)
    kernel.width_ = check_positive("width", header["width"])
    lfda.alphas_ = reader.array("alphas", "f", "training_images", "components", mmap=False)
    lfda.eigenvalues_ = reader.array("eigenvalues", "f", "components", mmap=False)
    lfda.n_features_in_, svm.n_features_in_ = lfda.alphas_.shape
    svm.classes_ = _unpack_labels(reader, header)
    pairs = math.comb(len(svm.classes_), 2)
    svm.coef_ = reader.array("coef", "f", pairs, "components", mmap=False)
    svm.intercept_ = reader.array("intercept", "f", pairs, mmap=False)
    return pipeline


def _pack_transformer(transformer: RRFDTransformer) -> Packed:
    return {"parameters": transformer.get_params(), "embedding": asdict(transformer.embedding_)}, {}


def _unpack_transformer(reader: Reader, header: dict[str, Any]) -> RRFDTransformer:
    transformer = RRFDTransformer(**header["parameters"])
    transformer.embedding_ = _unpack_embedding(header)
    return transformer


def _pack_index(index: TextureIndex) -> Packed:
    header, _ = _pack_transformer(index.transformer_)
    return header | {"names": index.names_}, {"vectors": index.vectors_}


def _unpack_index(reader: Reader, header: dict[str, Any]) -> TextureIndex:
    transformer, names = _unpack_transformer(reader, header), list(map(str, header["names"]))
    vectors = reader.array("vectors", "f", len(names), len(transformer.get_feature_names_out()))
    return TextureIndex(**header["parameters"]).restore(transformer, vectors, names)


_KINDS: dict[str, tuple[type, Callable[[Any], Packed], Callable[[Reader, Any], object]]] = {
    "classifier": (RRFDClassifier, _pack_classifier, _unpack_classifier),
    "paper classifier": (Pipeline, _pack_paper, _unpack_paper),
    "transformer": (RRFDTransformer, _pack_transformer, _unpack_transformer),
    "index": (TextureIndex, _pack_index, _unpack_index),
}
