"""Pictures for a page, each of a bounded size."""

import base64
import io
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .._io.legends import Legend
from .._io.previews import as_rgb, preview_step
from .._io.raster import Raster
from .._io.sources import Source
from .._utils.errors import ImageError
from .._utils.types import Codes, Floats
from .limits import THUMBNAIL, Size

_THINNEST = 8  # times as long as wide; a thinner image is squeezed along its length
_CHECK_SIDE = 8
_MAP_OPACITY = 0.45


@dataclass(frozen=True)
class Jpeg:
    """A picture, which a template prints as its data URI."""

    content: bytes
    width: int
    height: int

    def __html__(self) -> str:
        return f"data:image/jpeg;base64,{base64.b64encode(self.content).decode()}"


def encode(colours: Floats, size: Size) -> Jpeg:
    """Colours from 0 to 1, at the best quality, and then the largest scale, that fits the size."""
    image, quality = _as_image(colours), 85
    while True:
        image.save(file := io.BytesIO(), "JPEG", quality=quality, subsampling=0)
        if file.tell() <= size.bytes:
            return Jpeg(file.getvalue(), *image.size)
        if quality > 55:
            quality -= 15
        else:
            image = image.resize((-(-3 * image.width // 4), -(-3 * image.height // 4)))


def thumbnail(image: Source) -> Jpeg | None:
    """None if the file can no longer be read, which must not cost the user the page."""
    try:
        return encode(view(Raster.open(image), THUMBNAIL), THUMBNAIL)
    except ImageError:
        return None


def view(raster: Raster, size: Size) -> Floats:
    """An image's colours, within a size. What is outside its mask is chequered."""
    pixels, inside = raster.thinned(preview_step(raster.shape, max(2 * size.side, 1024)))
    longest = min(size.side, max(inside.shape))
    height, width = (
        min(side, max(side * longest // max(inside.shape), longest // _THINNEST))
        for side in inside.shape
    )
    shrunk = _as_image(as_rgb(pixels, inside)).resize((width, height), Image.Resampling.LANCZOS)
    checks = (np.indices((height, width)) // _CHECK_SIDE).sum(axis=0) % 2
    inside = resampled(inside, (height, width))
    return tinted(np.asarray(shrunk) / 255, 0.85 + 0.15 * checks[..., None], ~inside)


def resampled(values: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """A plane in another height and width, with no value blended."""
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new)
        for old, new in zip(values.shape, shape, strict=False)
    )
    return np.asarray(values[np.ix_(rows, columns)])


def tinted(colours: Floats, tint: Any, opacity: NDArray[Any]) -> Floats:
    return np.asarray(colours + opacity[..., None] * (tint - colours))


def class_colours(count: int) -> Floats:
    """The colours that the classes have in a map file."""
    table = Legend.of_classes(range(count), range(count)).colour_table()
    assert table is not None
    return table.T[:count] / 65535


def css_colours(colours: Floats) -> list[str]:
    return [f"#{bytes(colour).hex()}" for colour in np.rint(255 * colours).astype(np.uint8)]


def with_map(colours: Floats, codes: Codes, palette: Floats) -> Floats:
    """A map of any scale over its image. The class -1 is left clear."""
    codes = resampled(codes, colours.shape)
    grey = colours.mean(axis=2, keepdims=True)  # or the image's hues would pass for classes
    mapped = grey + _MAP_OPACITY * (palette[codes] - grey)
    return np.where(codes[..., None] >= 0, mapped, colours)


def _as_image(colours: Floats) -> Image.Image:
    return Image.fromarray(np.rint(255 * colours).astype(np.uint8))
