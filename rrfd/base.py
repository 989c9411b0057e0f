"""What the estimators that take images share."""

from typing import Any


class TakesImages:
    """Tells scikit-learn that ``X`` is a collection of images, not a table."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags
