"""Which pages of a TIFF are its picture or its slices, and which are their masks."""

from __future__ import annotations

import copy
import math
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .decoded import several_pictures

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPage

_METAMORPH_PLANES_TAG = 33629
_BESIDE_A_SLIDE = re.compile(r"(label|macro|overview|thumbnail)( image)?", re.IGNORECASE)


class Plane(NamedTuple):
    """One picture: its page, or a page for each of its channels, and any mask page."""

    pages: list[TiffPage]
    mask: TiffPage | None = None

    def with_mask(self) -> list[TiffPage]:
        return self.pages if self.mask is None else [*self.pages, self.mask]


def only_plane(tiff: TiffFile, name: str) -> Plane:
    """The file's one full-size picture. Stacks are refused."""
    picture, reduced, masks = None, [], []
    for page in _pages(tiff):
        if _is_mask(page):
            masks.append(page)
        elif page.is_reduced:
            reduced.append(page)
        elif picture is None:
            picture = page
        elif tiff.is_ome:
            return _ome_plane(tiff, name)
        elif not _is_smaller_view(page, picture):
            raise several_pictures(name)
    if picture is None:  # an overview or a mask that was saved alone
        alone = reduced or masks
        if not alone:
            raise ValueError("it has no page")
        picture = max(alone, key=_extent)
        if sum(_extent(page) == _extent(picture) for page in alone) > 1:
            raise several_pictures(name)
    if _heads_a_stack(picture):
        raise several_pictures(name)
    fitting = (m for m in masks if m is not picture and _extent(m) == _extent(picture))
    return Plane([picture], next(fitting, None))


def stacked_planes(tiff: TiffFile, name: str) -> list[Plane]:
    """A slice for each full-size page, or for each set of channels in a hyperstack."""
    planes: list[Plane] = []
    for page in _pages(tiff):
        latest = planes[-1].pages[0] if planes else None
        if _is_mask(page):
            if latest is not None and _extent(page) == _extent(latest):
                planes[-1] = Plane([latest], page)
        elif not (page.is_reduced or (latest is not None and _is_smaller_view(page, latest))):
            planes.append(Plane([page]))
    if not planes:
        return [only_plane(tiff, name)]
    if len(planes) == 1 and _heads_a_stack(first := planes[0].pages[0]):
        planes = [Plane([page]) for page in _behind_one_header(first)]
    if tiff.is_ome or tiff.is_imagej:
        pages = _ome_pages(tiff, name) if tiff.is_ome else [plane.pages[0] for plane in planes]
        # Programs call a plain stack's one axis "channels" unless they are told otherwise.
        if len(slices := _by_channels(tiff, pages)) > 1:
            return slices
    return planes


def _is_smaller_view(page: TiffPage, picture: TiffPage) -> bool:
    """Whether a page is a slide's thumbnail or a pyramid's level, though not tagged as one."""
    (height, width), (full_height, full_width) = _extent(page), _extent(picture)
    if not picture.is_tiled or not 0 < width < full_width:
        return False
    factor = round(full_width / width)
    off = max(abs(full_height / factor - height), abs(full_width / factor - width))
    return picture.parent.is_svs or (page.is_tiled and factor > 1 and off < 1)


def _ome_plane(tiff: TiffFile, name: str) -> Plane:
    planes = _by_channels(tiff, _ome_pages(tiff, name))
    if len(planes) > 1:
        raise several_pictures(name)
    return planes[0]


def _ome_pages(tiff: TiffFile, name: str) -> list[TiffPage]:
    """The pages of an OME-TIFF's one image, in the order of its axes."""
    image, *others = tiff.series
    if not all(_BESIDE_A_SLIDE.fullmatch(other.name) for other in others):
        raise several_pictures(name)
    pages = [page.aspage() for page in image if page is not None and page.parent is tiff]
    if len(pages) < len(image):
        raise NotImplementedError("an OME-TIFF with planes that are missing or in other files")
    return pages


def _by_channels(tiff: TiffFile, pages: list[TiffPage]) -> list[Plane]:
    """Group pages into planes, by the axis that the file's metadata calls channels."""
    series = tiff.series[0]
    axes = series.axes[: series.ndim - pages[0].ndim]
    shape = series.shape[: len(axes)]
    if "C" not in axes or math.prod(shape) != len(pages):
        return [Plane([page]) for page in pages]
    numbers = np.moveaxis(np.arange(len(pages)).reshape(shape), axes.index("C"), -1)
    return [Plane([pages[k] for k in row]) for row in numbers.reshape(-1, numbers.shape[-1])]


def _behind_one_header(page: TiffPage) -> Iterator[TiffPage]:
    """A page for each of the planes that follow one header."""
    if page.imagedepth > 1 or not page.is_final:
        raise NotImplementedError("a volume in a single page")
    declared = (page.parent.imagej_metadata or {}).get("images", 1)
    for number in range(max(declared, page.parent.series[0].size // page.size)):
        moved = copy.copy(page)
        moved.dataoffsets = tuple(offset + number * page.nbytes for offset in page.dataoffsets)
        if moved.dataoffsets[0] + page.nbytes > page.parent.filehandle.size:
            raise ValueError("part of the pixel data is missing")
        yield moved


def _pages(tiff: TiffFile) -> Iterator[TiffPage]:
    """Each page, and what hangs below it, except a picture's own smaller levels."""
    for frame in tiff.pages:
        page = frame.aspage()
        yield page
        below = (child.aspage() for child in page.pages or ())
        yield from (child for child in below if page.is_reduced or _is_mask(child))


def _is_mask(page: TiffPage) -> bool:
    from tifffile import PHOTOMETRIC

    return page.is_mask or page.photometric == PHOTOMETRIC.MASK


def _extent(page: TiffPage) -> tuple[int, int]:
    return page.imagelength, page.imagewidth


def _heads_a_stack(page: TiffPage) -> bool:
    """Whether more planes follow this one header, as SGI, ImageJ, tifffile and MetaMorph allow."""
    metamorph = page.tags.get(_METAMORPH_PLANES_TAG)
    return (
        page.imagedepth > 1
        or (page.parent.imagej_metadata or {}).get("images", 1) > 1
        or '"truncated": true' in (page.shaped_description or "")
        or (metamorph is not None and metamorph.count > 1)
    )
