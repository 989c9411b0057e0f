"""Between scikit-learn estimators and the plain models that files hold."""

from typing import Any

from sklearn.pipeline import Pipeline

from .._estimators.classifier import RRFDClassifier
from .._estimators.detector import DefectDetector
from .._estimators.index import TextureIndex
from .._estimators.segmenter import Segmenter
from .._estimators.transformer import RRFDTransformer
from .._features.recipes import Recipe, latest_recipe
from .._learn.classifier import Classifier
from .._learn.detector import Detector
from .._learn.index import Index
from .._learn.paper import PaperModel
from .._learn.segmenter import PixelClassifier
from .._learn.vectoriser import Vectoriser
from ..paper import paper_classifier

_WRAPPERS: dict[type, Any] = {
    Classifier: RRFDClassifier,
    Vectoriser: RRFDTransformer,
    Index: TextureIndex,
    PixelClassifier: Segmenter,
    Detector: DefectDetector,
}


def unwrap(estimator: Any) -> tuple[object, Any]:
    """A fitted estimator's model, and its parameters."""
    if isinstance(estimator, Pipeline):
        return _unwrap_paper([step for _, step in estimator.steps])
    if any(isinstance(estimator, wrapper) for wrapper in _WRAPPERS.values()):
        parameters = estimator.get_params()
        if callable(parameters.get("progress")):  # a file holds no code
            parameters["progress"] = False
        return estimator._model, parameters
    raise TypeError(
        "rrfd.save takes descriptors, or a fitted RRFDClassifier, Segmenter, DefectDetector, "
        "paper_classifier(), RRFDTransformer or TextureIndex, and then a path; "
        f"it got {type(estimator).__name__}."
    )


def wrap(model: object, parameters: Any, recipe: Recipe) -> Any:
    """The fitted estimator that has this model and these parameters."""
    if isinstance(model, PaperModel):
        return _wrap_paper(model, parameters)
    # A clone of an older model must make the same vectors.
    if parameters.get("recipe") is not None or recipe != latest_recipe():
        parameters = parameters | {"recipe": recipe.number}
    return _WRAPPERS[type(model)](**parameters)._holding(model)


def _unwrap_paper(steps: list[Any]) -> tuple[PaperModel, list[dict[str, Any]]]:
    if list(map(type, steps)) != list(map(type, paper_classifier())) or steps[2]._kernel:
        raise TypeError("Of pipelines, rrfd.save takes only paper_classifier()'s four steps.")
    _, kernel, lfda, svm = steps
    model = PaperModel(kernel._model, lfda.alphas_, lfda.eigenvalues_, svm._model)
    return model, [step.get_params() for step in steps]


def _wrap_paper(model: PaperModel, parameters: list[dict[str, Any]]) -> Pipeline:
    pipeline = paper_classifier()
    steps = zip(pipeline, parameters, strict=True)
    describer, kernel, lfda, svm = (step.set_params(**values) for step, values in steps)
    describer._holding(model.kernel.training.settings)
    kernel._holding(model.kernel)
    lfda.alphas_, lfda.eigenvalues_ = model.alphas, model.eigenvalues
    lfda.n_features_in_, svm.n_features_in_ = model.alphas.shape
    svm._holding(model.votes)
    return pipeline
