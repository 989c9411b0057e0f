"""What the estimators share."""

from typing import Any, Generic, Self, TypeVar

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from .._features.describing import recipe_for_fit
from .._features.embedding import Embedding
from .._learn.vectoriser import Vectoriser
from .._utils.threads import check_n_jobs

Fitted = TypeVar("Fitted")


def set_everywhere(estimator: Any, **values: Any) -> Any:
    """Set parameters of these names, in the estimator and in any of its steps that have them."""
    names = {name: name.rpartition("__")[2] for name in estimator.get_params()}
    return estimator.set_params(
        **{name: values[last] for name, last in names.items() if last in values}
    )


class HoldsModel(Generic[Fitted]):
    """An estimator whose fitted state is one plain model, which holds all that fitting fixed.

    So a parameter that is changed after ``fit`` has no effect until the next one, unless it is
    passed to the model with each call, as ``n_jobs`` is.
    """

    _fitted: Fitted

    @property
    def _model(self) -> Fitted:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        return self._fitted

    def _holding(self, model: Fitted) -> Self:
        self._fitted = model
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")


class TakesImages:
    """Tells scikit-learn that ``X`` is a collection of images, not a table."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags


class MakesVectors(TakesImages, BaseEstimator):
    """The parameters that the transformer and the index share."""

    def __init__(
        self,
        *,
        illumination: str = "gain",
        oriented: bool = False,
        downscale: int = 1,
        recipe: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.illumination = illumination
        self.oriented = oriented
        self.downscale = downscale
        self.recipe = recipe
        self.n_jobs = n_jobs

    def _unfitted_vectoriser(self, images: Any = None) -> Vectoriser:
        """The parameters, checked. Fitting gives the vectoriser its channels."""
        check_n_jobs(self.n_jobs)
        recipe = recipe_for_fit(images, self.recipe)
        embedding = Embedding(1, self.illumination, self.oriented, recipe=recipe)
        return Vectoriser(embedding, self.downscale)
