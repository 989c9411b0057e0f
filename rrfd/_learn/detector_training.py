"""Fitting a detector to good images, of which only a tile on each thread is specimens at a time."""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from .._io.channels import SameChannels, common_channels, depth_gains, usual_depth
from .._io.chunks import each_image
from .._io.layouts import find_alpha
from .._io.raster import Raster
from .._io.sources import Source
from .._scenes.inspection import Frame, Windows, draw_windows, frame_of
from .._utils.blas import single_threaded_blas
from .._utils.progress import Progress, counted, in_stages
from .._utils.types import Codes, Floats, Mask
from .alarms import calibrate_alarms
from .detector import Detector, Focus, Inspector
from .good_copies import Signature, copy_groups, signature_of
from .held_out_banks import HeldOutBanks
from .overlaps import without_overlaps

_WINDOWS = 16_000  # sampled from each grid
_MOST_IMAGES = 2000  # that are learnt from
_MOST_SCORED = 1000

# A frame is out of focus if its log detail falls this far, and this many robust deviations.
_LEAST_SLACK, _SLACK_DEVIATIONS = 0.9, 4


class _Seen(NamedTuple):
    frame: Frame
    channels: int
    depth: int
    signature: Signature


def fit_detector(
    images: list[Source],
    groups: Codes | None,
    illumination: str,
    downscale: int,
    n_jobs: int | None,
    progress: Progress,
) -> Detector:
    """Fit to images that are nearly all good. Without ``groups``, near copies are found."""
    alpha, same = find_alpha(images)[1], SameChannels()

    def each(work: Callable[[int, Raster], Any], rows: Codes) -> list[Any]:
        """``work(position, raster)`` for each of these rows of the images."""

        def opened(position: int, image: Source) -> Any:
            raster = Raster.open(image.with_alpha(alpha), downscale=downscale)
            same.check(raster.channels, raster.name)
            return work(position, raster)

        results = each_image(opened, (images[row] for row in rows), n_jobs)
        return list(counted(results, progress, len(rows), "image"))

    drawn = _at_most(_MOST_IMAGES, len(images))
    readings = 2 * len(drawn) + min(len(drawn), _MOST_SCORED)
    with single_threaded_blas(), in_stages(progress, readings) as progress:
        seen: list[_Seen] = each(lambda _, raster: _look(raster, illumination), drawn)
        focus = _focus(np.array([one.frame.detail for one in seen]))
        sharp = np.array([not focus.heat(one.frame.detail) for one in seen])
        rows, seen = drawn[sharp], list(compress(seen, sharp))
        blank = _blank_inspector(seen, illumination)
        if groups is None:
            specimens, apart, copies = _find_specimens([one.signature for one in seen], n_jobs)
            rows, seen = rows[apart], list(compress(seen, apart))
        else:
            specimens, copies = groups[rows], 0
        specimens = np.unique(specimens, return_inverse=True)[1]
        if not specimens.any():  # the others would make the bank sure of one piece of surface
            rows, specimens = rows[:1], specimens[:1]

        def sample(number: int, raster: Raster) -> list[Windows]:
            scaling, count = blank.scaling(seen[number].frame, raster.depth), _WINDOWS // len(rows)
            return draw_windows(raster, blank.channels, scaling, count, number, n_jobs)

        def held_out(numbers: Codes, left_out: Codes) -> Floats:
            score = good.judge(left_out, numbers)
            frames = [seen[number].frame for number in numbers]
            return np.array(each(lambda k, at: score(numbers[k], at, frames[k]), rows[numbers]))

        good = HeldOutBanks(blank, each(sample, rows), specimens, n_jobs)
        scored = _at_most(_MOST_SCORED, len(rows))
        alarms, faulty = calibrate_alarms(held_out, scored)
        focus = focus._replace(alarm=alarms.threshold(0.01))
        inspector = replace(good.inspector(faulty), focus=focus)
    suspects = np.union1d(drawn[~sharp], rows[faulty])
    return Detector(inspector, alarms, suspects, copies, downscale, alpha)


def _find_specimens(images: list[Signature], n_jobs: int | None) -> tuple[Codes, Mask, int]:
    """The specimens of the images to learn from, which those are, and how many have a copy."""
    specimens = copy_groups(images, n_jobs)
    apart = without_overlaps([image.spots for image in images], specimens)
    return specimens[apart], apart, int(np.sum((np.bincount(specimens)[specimens] > 1) | ~apart))


def _at_most(most: int, count: int) -> Codes:
    """The numbers below ``count`` or, if they are too many, a random few."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def _look(raster: Raster, illumination: str) -> _Seen:
    signature = signature_of(raster)  # first, as it names any pixels that are not finite
    return _Seen(frame_of(raster, illumination), raster.channels, raster.depth, signature)


def _blank_inspector(seen: list[_Seen], illumination: str) -> Inspector:
    """One with the images' channels and brightness, and no bank yet."""
    depths = [one.depth for one in seen]
    depth = usual_depth(depths)
    unit = np.median([one.frame.scaling.unit for one in seen] * depth_gains(depths, depth))
    return Inspector(
        common_channels(one.channels for one in seen), illumination, float(unit), depth
    )


def _focus(details: Floats) -> Focus:
    """One whose heat is 1 at the edge of these frames' usual detail."""
    usual = float(np.median(details))
    deviation = 1.48 * float(np.median(np.abs(details - usual)))
    return Focus(usual, max(_LEAST_SLACK, _SLACK_DEVIATIONS * deviation), 1)
