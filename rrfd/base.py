"""What the estimators that take images share."""

from typing import Any

from sklearn.base import BaseEstimator


def set_everywhere(estimator: Any, **values: Any) -> Any:
    """Set parameters of these names, in the estimator and in any of its steps that have them."""
    names = {name: name.rpartition("__")[2] for name in estimator.get_params()}
    return estimator.set_params(
        **{name: values[last] for name, last in names.items() if last in values}
    )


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
        n_jobs: int | None = None,
    ) -> None:
        self.illumination = illumination
        self.oriented = oriented
        self.downscale = downscale
        self.n_jobs = n_jobs
