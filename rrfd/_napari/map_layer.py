"""The layer that shows a map, and the segmenter that drew it."""

from typing import Any
from weakref import WeakSet

from napari import Viewer
from napari.layers import Image, Labels
from numpy.typing import NDArray

import rrfd

PLACEMENT = ("scale", "translate", "rotate", "shear", "affine", "units")
# Known by identity: a user's layer may have a map's name, and a duplicate has its metadata.
MAPS: WeakSet[Labels] = WeakSet()


class MapLayer:
    """Writes only to a layer that it made itself, and that nobody has painted on."""

    def __init__(self, viewer: Viewer) -> None:
        self._layers = viewer.layers
        self._layer: Labels | None = None
        self._segmenter: rrfd.Segmenter | None = None

    @property
    def segmenter(self) -> rrfd.Segmenter | None:
        """The segmenter of the map on show, if there is one."""
        return None if self._shown is None else self._segmenter

    @property
    def _shown(self) -> Labels | None:
        return self._layer if self._layer in list(self._layers) else None

    def show(
        self, segmenter: rrfd.Segmenter, classes: NDArray[Any], image: Image, strokes: Labels
    ) -> None:
        self._segmenter, layer = segmenter, self._shown
        if layer is None:
            placement = {name: getattr(image, name) for name in PLACEMENT}
            layer = Labels(classes, name=f"{image.name} map", opacity=0.4, **placement)
            layer.events.paint.connect(self._hand_over)
            self._layer = layer
            MAPS.add(layer)
            selected = list(self._layers.selection)
            self._layers.insert(self._layers.index(strokes), layer)  # which selects it
            self._layers.selection = selected
            self.match(image, strokes)
        else:
            layer.data = classes
        layer.editable = False

    def match(self, image: Image, strokes: Labels) -> None:
        """Take the image's place and the strokes' colours."""
        if (layer := self._shown) is not None:
            for name in PLACEMENT:
                setattr(layer, name, getattr(image, name))
            # A copy, since a colormap also holds whether its layer shows only the selected label.
            colours = strokes.colormap
            layer.colormap = colours.__class__(**{**colours.model_dump(), "use_selection": False})

    def remove(self) -> None:
        if (layer := self._shown) is not None:
            self._layers.remove(layer)
        self._layer = None

    def _hand_over(self) -> None:
        self._layer = None
