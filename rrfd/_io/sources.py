"""Turn what users bring (arrays, paths, Pillow images, masks) into arrays for the kernels."""

from __future__ import annotations

import copy
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sized
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._utils.limits import MIN_SIDE
from .._utils.types import Mask
from . import files
from .arrays import as_array, as_pixels, kernel_ready
from .masks import as_mask, as_nodata, crop, has_data, intersect, unmasked, without_alpha
from .pillow_files import is_pillow
from .scenes import ArrayScene, RestrictedScene, Scene, is_sliceable, outline
from .snapshots import SeenFile, SizedSnapshots, Snapshots, file_version
from .tiff_scenes import is_tiff, tiff_scene

_END = object()


class Picture(NamedTuple):
    """One image, ready for the kernels.

    Attributes
    ----------
    pixels : ndarray of shape (H, W, C)
        As `kernel_ready` gives it, cropped to the mask's bounding box. It may be the caller's
        own memory, so it must not be written to.
    mask : ndarray of shape (H, W), or None
        True inside. None when every pixel is inside.
    name : str
        What messages call the image.
    depth : int
        8 to 16 for a file or Pillow image of that integer depth, and otherwise 0.
    """

    pixels: NDArray[Any]
    mask: Mask | None
    name: str
    depth: int


class Source:
    """One image that has not been decoded or checked yet. `source` and `sources` make them.

    Attributes
    ----------
    name : str
        What messages call the image.
    size_hint : int
        Its number of pixels, or 0 if only opening it would tell.
    channels_hint : int
        An array's number of channels; 1 for a Pillow image, and 0 for a file.
    """

    __slots__ = ("_alpha", "_image", "_mask", "_nodata", "channels_hint", "name", "size_hint")

    def __init__(self, image: Any, mask: Any, nodata: float | None, name: str) -> None:
        if type(image) is np.ndarray:
            shape = image.shape
        elif isinstance(image, str | os.PathLike):
            name, shape = f"{name} ({os.fsdecode(image)})", ()
            image = image if isinstance(image, SeenFile) else os.fsdecode(image)
        elif is_pillow(image):
            shape = image.size
            if filename := getattr(image, "filename", None):
                name = f"{name} ({os.fsdecode(filename)})"
            image = files.undecoded(image) or image
        else:
            shape = getattr(image, "shape", ())
        self._image = image
        self._mask = mask
        self._nodata = nodata
        self._alpha = False
        self.channels_hint: int = shape[2] if len(shape) == 3 else min(len(shape), 1)
        self.name: str = name
        self.size_hint: int = shape[0] * shape[1] if len(shape) > 1 else 0

    def open(self) -> Picture:
        """Decode and check the image, and crop it to its mask.

        Returns
        -------
        Picture

        Raises
        ------
        ImageError
            If the image or its mask cannot be used.
        """
        pixels, mask, depth = self._load()
        if mask is not None:
            pixels, mask = crop(pixels, mask, self.name)
        if self._nodata is not None:  # after the crop, so that only the region is compared
            pixels, mask = crop(pixels, intersect(mask, has_data(pixels, self._nodata)), self.name)
        return Picture(kernel_ready(pixels), mask, self.name, depth)

    def load(self) -> tuple[NDArray[Any], Mask | None, int]:
        """Decode and check the image, without cropping, converting or copying it.

        Returns the (H, W, C) pixels in their own dtype and strides, the mask or None, and the
        bit depth as in `Picture`. The mask may leave any share of the image, or none of it.
        """
        pixels, mask, depth = self._load()
        if self._nodata is not None:
            mask = intersect(mask, has_data(pixels, self._nodata))
        return pixels, mask, depth

    def scene(self, indices: bool = False) -> RestrictedScene:
        """Check the image, to be read a box at a time. ``indices`` is as in `files.read`."""
        whole, mask = self._whole_scene(indices), self._mask
        if is_sliceable(mask):
            as_mask(outline(mask), whole.shape[:2], self.name)
        elif mask is not None:
            mask = as_mask(mask, whole.shape[:2], self.name)
        if isinstance(self._image, str):
            whole.stores += (self._image,)
        return RestrictedScene(whole, mask, self._nodata, self._alpha and whole.shape[2] == 4)

    @property
    def may_be_empty(self) -> bool:
        """Whether it is a scene made for a larger job, as a slice is, and so may be all outside."""
        return isinstance(self._image, Scene)

    def _whole_scene(self, indices: bool) -> Scene:
        image, name, visible, depth = self._image, self.name, None, 0
        if isinstance(image, Scene):
            return image
        if isinstance(image, SeenFile):
            image = image.content(name)
        if isinstance(image, str) and is_tiff(image, name):
            return tiff_scene(image, name, indices)
        if isinstance(image, str | files.Encoded) or is_pillow(image):
            image, visible, depth = files.read(image, name, indices)
        if not is_sliceable(image):
            image, visible = as_pixels(as_array(image, name), name), unmasked(image)
        return array_scene(image, name, visible, depth)

    def with_alpha(self, alpha: bool) -> Source:
        """The same image. With ``alpha``, a fourth of four channels is read as transparency."""
        if not alpha:
            return self
        marked = copy.copy(self)
        marked._alpha = True
        return marked

    def with_absolute_path(self) -> Source:
        """The same image, for a process with another working folder."""
        moved = copy.copy(self)
        if isinstance(self._image, str):
            moved._image = os.path.join(os.getcwd(), self._image)
        elif is_pillow(self._image) and self._image.format == "TIFF":
            moved._image = files.detached(self._image)
        return moved

    def identity(self) -> tuple[Any, ...]:
        """Values that change whenever the image does: its pixels, or a file's size and time."""
        image = self._image
        path = image.path if isinstance(image, SeenFile) else image
        if isinstance(image, SeenFile):
            content: tuple[Any, ...] = (image.digest(self.name),)
        elif isinstance(image, str) and os.path.exists(image):
            content = file_version(os.stat(image))
        else:
            return self.load()
        if os.path.isfile(beside := path + files.MASK_SUFFIX):
            content += file_version(os.stat(beside))
        return path, *content, self._mask, self._nodata

    def _load(self) -> tuple[NDArray[Any], Mask | None, int]:
        """As `load`, but without applying nodata."""
        image, name = self._image, self.name
        if isinstance(image, SeenFile):
            image = image.content(name)
        if type(image) is np.ndarray:
            pixels, mask, depth = as_pixels(image, name), None, 0
        elif isinstance(image, str | files.Encoded) or is_pillow(image):
            pixels, mask, depth = files.read(image, name)
            pixels = as_pixels(np.asarray(pixels), name)
        else:
            pixels, mask, depth = as_pixels(as_array(image, name), name), unmasked(image), 0
        if self._alpha and pixels.shape[2] == 4:
            pixels, mask = without_alpha(pixels, mask)
        if self._mask is not None:
            mask = intersect(mask, as_mask(self._mask, pixels.shape[:2], name))
        return pixels, mask, depth


def array_scene(array: Any, name: str, visible: Mask | None = None, depth: int = 0) -> Scene:
    """Check an array that can be sliced, without reading it."""
    as_pixels(outline(array), name, tiled=True)
    return ArrayScene(array, name, visible, depth)


def source(
    image: Any, mask: Any = None, nodata: float | None = None, name: str = "image"
) -> Source:
    """Wrap one image, without decoding it.

    Parameters
    ----------
    image : array-like, path, PIL.Image.Image or Source
        An array is (H, W) or (H, W, C). A `Source` is returned as it is.
    mask : array-like of bool, optional
        Of the image's height and width, and True inside.
    nodata : float, optional
        A pixel is outside when all its bands equal this; for NaN, when any band is NaN.
    name : str
        What messages call the image. A file's path is added to it.

    Returns
    -------
    Source
    """
    return _source(image, mask, as_nodata(nodata), name)


def sources(images: Any, masks: Any = None, nodata: float | None = None) -> Iterator[Source]:
    """Wrap each image of a collection, without decoding any.

    Parameters
    ----------
    images : array or iterable
        An array whose first axis counts images, or an iterable of what `source` takes.
    masks : array or iterable, optional
        One mask, or None, for each image.
    nodata : float, optional
        As in `source`.

    Returns
    -------
    iterator of Source
        It takes items from `images` and `masks` only as it is advanced.

    Raises
    ------
    ValueError
        If `images` is one image or a folder, or the number of masks differs.
    TypeError
        If `images` or `masks` is not an ordered collection, or `nodata` is not a number.
    """
    images, nodata = as_collection(images, "images"), as_nodata(nodata)
    if masks is None:
        pairs: Iterable[tuple[Any, Any]] = zip(images, itertools.repeat(None))
    else:
        pairs = _paired(images, as_collection(masks, "masks"))
    return (_source(image, mask, nodata, f"images[{i}]") for i, (image, mask) in enumerate(pairs))


def _source(image: Any, mask: Any, nodata: float | None, name: str) -> Source:
    if not isinstance(image, Source):
        return Source(image, mask, nodata, name)
    if mask is not None:
        raise ValueError(f"{image.name} is already a Source; give the mask when making it.")
    return image


def as_collection(items: Any, what: str) -> Any:
    """Check that `items` is an ordered collection, not one image. Errors call it `what`."""
    if type(items) is list:
        return items
    one = what[:-1]
    wrap = f"To pass one {one}, put it in a list: [{one}]."
    is_path = isinstance(items, str | bytes | os.PathLike)
    if is_path and os.path.isdir(items):
        raise ValueError(
            f"{what} is a folder ({os.fsdecode(items)}), not a collection. List its images "
            "first: paths, labels = rrfd.datasets.load_folder(folder)."
        )
    if is_path or is_pillow(items) or type(items) is Source:
        raise ValueError(f"{what} is one {one}, not a collection. {wrap}")
    # Containers that can be iterated are left as they are, since they may read from disk.
    if hasattr(items, "__array__") and not (hasattr(items, "shape") and hasattr(items, "__iter__")):
        items = np.asarray(items)
    shape = tuple(getattr(items, "shape", ()))
    if len(shape) == 2 and shape[1] == 1:
        raise ValueError(f"{what} is a table of shape {shape}; pass its one column instead.")
    if len(shape) == 2 or (len(shape) == 3 and shape[2] < MIN_SIDE):
        raise ValueError(f"{what} has shape {shape}: one {one}, not a collection. {wrap}")
    if isinstance(items, Mapping | set | frozenset) or not np.iterable(items):
        raise TypeError(
            f"{what} must be a list, an array or an iterator, not {type(items).__name__}."
        )
    # Only these hold all their items at once. Any other may make each in the place of the last.
    if type(items) is tuple or hasattr(items, "__array__"):
        return items
    return SizedSnapshots(items) if isinstance(items, Sized) else Snapshots(items)


def _paired(images: Any, masks: Any) -> Iterator[tuple[Any, Any]]:
    """Zip images with masks, refusing different numbers of them."""
    fix = "give one mask, or None, for each image."
    if isinstance(images, Sized) and isinstance(masks, Sized) and len(images) != len(masks):
        raise ValueError(f"There are {len(images)} images but {len(masks)} masks; {fix}")

    def checked() -> Iterator[tuple[Any, Any]]:
        for i, (image, mask) in enumerate(itertools.zip_longest(images, masks, fillvalue=_END)):
            if image is _END or mask is _END:
                short, long = ("images", "masks") if image is _END else ("masks", "images")
                raise ValueError(f"There are {i} {short} but more {long}; {fix}")
            yield image, mask

    return checked()
