"""An image beside examples of two classes, which is how a mistake or a doubt is shown."""

from collections.abc import Sequence
from typing import NamedTuple

from .._io.sources import Source
from .page import short_names
from .pictures import Jpeg, thumbnail

EXAMPLES = 2  # of each class


class Shown(NamedTuple):
    name: str
    picture: Jpeg | None


class Album:
    """Named images. Only those that are shown are read, and each of them once."""

    def __init__(self, images: Sequence[Source], names: Sequence[str]) -> None:
        self._images, self.names = images, short_names(names)
        self._shown: dict[int, Shown] = {}

    def __getitem__(self, row: int) -> Shown:
        if row not in self._shown:
            self._shown[row] = Shown(self.names[row], thumbnail(self._images[row]))
        return self._shown[row]
