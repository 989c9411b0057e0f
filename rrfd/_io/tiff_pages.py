"""Which page of a TIFF is its picture, and which is that picture's mask."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from .decoded import several_pictures

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPage

_METAMORPH_PLANES_TAG = 33629


def picture_and_mask(tiff: TiffFile, name: str) -> tuple[TiffPage, TiffPage | None]:
    """The file's one full-size page, and its mask page if it has one. Stacks are refused."""
    picture, reduced, masks = None, [], []
    for page in _pages(tiff):
        if _is_mask(page):
            masks.append(page)
        elif page.is_reduced:
            reduced.append(page)
        elif picture is None:
            picture = page
        else:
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
    return picture, next(fitting, None)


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
