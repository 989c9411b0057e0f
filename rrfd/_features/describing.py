"""From images to descriptors, a chunk at a time."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from operator import length_hint
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._io.batches import make_batch
from .._io.channels import ChannelError, SameChannels, common_channels
from .._io.chunks import chunks
from .._io.downscaling import downscale
from .._io.layouts import find_alpha
from .._io.sources import Picture, Source, sources
from .._radon.keys import radon_keys
from .._utils.errors import ImageError
from .._utils.limits import check_result_size
from .._utils.progress import Progress, with_progress
from .._utils.threads import check_n_jobs, run, spans
from .descriptors import Descriptors, concatenate, empty_columns, no_keys, row_bytes
from .local import is_ample, vector_statistics
from .recipes import Recipe, chosen_recipe, earlier
from .settings import Settings
from .swatches import cut_swatches
from .thumbnails import sketches, thumbnail_keys

Result = TypeVar("Result")

# Chunks depend on the images alone, never on n_jobs, so neither do the results.
_PACK = 16  # images that fill the widest vector
_CHUNK_IMAGES = 128
_ENOUGH_PIXELS = 1 << 20
_MOST_PIXELS = 1 << 21


def describe(
    images: Any,
    angle_step: float = 30,
    bin_size: float = 0.1,
    projection: str = "mean",
    local: bool = False,
    masks: Any = None,
    n_jobs: int | None = None,
    progress: Progress = False,
    *,
    nodata: float | None = None,
    downscale: int = 1,
    recipe: int | None = None,
) -> Descriptors:
    """Describe each image by the Gaussians of its keys.

    The image is projected along lines, and each pair of lines falls under one key, by two
    invariants of the affine group [1]_. A pair whose lines have the values r₁ and r₂ gives::

        (|r₁ − r₂| / 2,  (r₁ + r₂) / 2)

    for each channel. A key holds the count, the mean and the covariance of its pairs.

    Parameters
    ----------
    images : collection
        An array whose first axis counts images, or a sequence or iterator of arrays, paths or
        Pillow images, of any sizes.
    angle_step : float, default 30
        Degrees between projections. It must divide 180.
    bin_size : float, default 0.1
        Width of the invariants' bins. It must divide 1.
    projection : {"mean", "sum"}, default "mean"
        Whether a Radon pixel is its line's mean or, as in the paper, its integral.
    local : bool, default False
        Add the local key, which the classifier, the transformer and the index need.
    masks : collection of arrays of bool, optional
        One for each image, or None; True inside.
    n_jobs : int, optional
        Threads to use; all cores by default. It never changes the result.
    progress : bool or callable, default False
        True shows a bar on stderr. A function is called with ``(done, total)``.
    nodata : float, optional
        A pixel value that stands for outside the mask.
    downscale : int, default 1
        First average blocks of this many pixels a side.
    recipe : int, optional
        Which statistics ``local=True`` adds; by default those of the latest recipe, which serve
        models of any.

    Returns
    -------
    Descriptors
        One for each image, in order.

    Raises
    ------
    ImageError
        If an image cannot be used. :func:`skip_unusable` finishes the rest instead.

    References
    ----------
    .. [1] G. Liu, Z. Lin and Y. Yu, "Radon Representation-Based Feature Descriptor for Texture
       Classification", IEEE Transactions on Image Processing 18(5), 2009.

    Examples
    --------
    >>> images = np.random.default_rng(0).random((4, 64, 64, 3))
    >>> describe(images).means.shape
    (4, 110, 6)
    """
    settings = Settings(angle_step, bin_size, projection, local, downscale, chosen_recipe(recipe))
    check_n_jobs(n_jobs)
    opened = sources(images, masks, nodata)
    return as_descriptors(opened, settings, n_jobs, progress, count_of(images))


def as_descriptors(
    images: Any, settings: Settings, n_jobs: int | None, progress: Progress = False, count: int = 0
) -> Descriptors:
    """Describe images, or check that descriptors have these settings.

    ``count`` is their number, where ``images`` cannot tell it.
    """
    if (given := given_descriptors(images, settings)) is not None:
        return given
    count = count or count_of(images)
    parts = map_descriptors(lambda part: part, images, settings, n_jobs, progress, count)
    return gather(parts, settings, count)


def settings_for_fit(images: Any, settings: Settings) -> tuple[Any, Settings]:
    """Training images, and these settings with the recipe and the alpha that those call for."""
    images = join_if_listed(images)
    if isinstance(images, Descriptors):
        recipe = earlier(settings.recipe, images.settings.recipe)
        return images, replace(settings, recipe=recipe, alpha=images.settings.alpha)
    images, alpha = find_alpha(images)
    return images, replace(settings, alpha=alpha)


def recipe_for_fit(images: Any, number: object) -> Recipe:
    """The recipe for an estimator's parameter. If that names one, descriptors must serve it."""
    recipe, images = chosen_recipe(number), join_if_listed(images)
    if number is not None and isinstance(images, Descriptors) and images.settings.local:
        replace(images.settings, recipe=recipe.for_vectors).check_matches(images.settings)
    return recipe


def join_if_listed(images: Any) -> Any:
    """Join a list of descriptors, as scikit-learn's indexing may make; pass anything else on."""
    listed = isinstance(images, list | tuple) and images and isinstance(images[0], Descriptors)
    return concatenate(images) if listed else images


def given_descriptors(
    images: Any, settings: Settings, ignore: Collection[str] = ()
) -> Descriptors | None:
    """``images`` as descriptors of these settings, or None if they are pictures."""
    images = join_if_listed(images)
    if not isinstance(images, Descriptors):
        return None
    if not settings.local:
        images = images._radon_only()
    settings.check_matches(images.settings, ignore)
    return images  # type: ignore[no-any-return]


def map_descriptors(
    work: Callable[[Descriptors], Result],
    images: Any,
    settings: Settings,
    n_jobs: int | None,
    progress: Progress = False,
    count: int = 0,
) -> Iterator[Result]:
    """Yield ``work`` of each chunk's descriptors, in order. No other chunk is kept meanwhile."""
    given = given_descriptors(images, settings)
    count = count or count_of(images)
    if given is None:
        work_list: Iterable[Any] = _thread_chunks(sources(images), count)
    else:
        work_list = (given[some] for some in spans(len(given), _CHUNK_IMAGES))

    same = SameChannels()

    def task(chunk: Any) -> tuple[int, Result]:
        if given is not None:
            return len(chunk), work(chunk._for(settings.recipe) if settings.local else chunk)
        try:
            return len(chunk), work(describe_chunk(chunk, settings, n_jobs, same))
        except ChannelError as error:  # the chunk's images agree, but not with a model
            raise ImageError(f"{chunk[0].name} does not fit the model. {error}") from None

    return with_progress(run(task, work_list, n_jobs), progress, count)


def count_of(images: Any) -> int:
    """How many images there are, or 0 if only reading them would tell."""
    return length_hint(images)


def gather(parts: Iterable[Descriptors], settings: Settings, count: int) -> Descriptors:
    """Join chunks as they come, so that only the result is held. ``count`` is a guess at its size.

    It refuses as soon as the whole is known to be too large.
    """
    whole, seen = Descriptors(settings, 1, empty_columns(settings, 1, (0,))), 0
    same = SameChannels()  # for chunks that were described in different processes
    for part in parts:
        same.check(part.channels, f"images[{seen}]")
        stop = seen + len(part)
        if not seen and stop >= count:
            whole, seen = part, stop
            continue
        channels = common_channels([whole.channels, part.channels]) if seen else part.channels
        if stop > len(whole) or channels != whole.channels:
            check_result_size(
                row_bytes(settings, channels) * max(stop, count),
                "The descriptors",
                "describe fewer images at a time, or write shards with rrfd.distributed.describe",
            )
            # Spare rows cost nothing: the system allocates a page only when it is written.
            room = count if count >= stop else stop + stop // 2
            so_far, whole = (
                whole[:seen],
                Descriptors(settings, channels, empty_columns(settings, channels, (room,))),
            )
            whole._write(slice(seen), so_far)
        whole._write(slice(seen, stop), part)
        seen = stop
    return whole if seen == len(whole) else whole[:seen]


def stack(parts: Iterable[NDArray[Any]], width: int) -> NDArray[Any]:
    """Join chunks of rows, of which there may be none."""
    return np.concatenate(list(parts) or [np.empty((0, width))])


def _thread_chunks(images: Iterator[Source], count: int) -> Iterator[list[Source]]:
    """Chunks that fill the vectors' lanes and keep little in memory."""

    def is_full(size: int, pixels: int) -> bool:
        worth_a_task = pixels >= _ENOUGH_PIXELS and size % _PACK == 0
        return worth_a_task or pixels >= _MOST_PIXELS or size == _CHUNK_IMAGES

    # When there are few files, counting each as large lets the threads share them.
    few = 0 < count < 4 * _PACK
    return chunks(images, is_full, _MOST_PIXELS // 2 if few else _ENOUGH_PIXELS // _PACK)


def describe_chunk(
    chunk: list[Source], settings: Settings, n_jobs: int | None, same: SameChannels
) -> Descriptors:
    """Open and describe a few images, holding only a bounded number of decoded pixels."""
    parts: list[Descriptors] = []
    pictures: list[Picture] = []
    pixels = 0
    for image in run(lambda image: image, chunk, 1):  # stops when the call is abandoned
        pictures.append(
            downscale(image.with_alpha(settings.alpha).open(), settings.downscale, n_jobs)
        )
        same.check(pictures[-1].pixels.shape[2], image.name)
        pixels += pictures[-1].pixels.size
        if pixels > 4 * _MOST_PIXELS:
            parts.append(describe_pictures(pictures, settings, n_jobs))
            pictures, pixels = [], 0
    if pictures:
        parts.append(describe_pictures(pictures, settings, n_jobs))
    return parts[0] if len(parts) == 1 else concatenate(parts)


def describe_pictures(
    pictures: list[Picture], settings: Settings, n_jobs: int | None
) -> Descriptors:
    """Describe opened images, taking those of one shape through the kernels together."""
    groups: defaultdict[tuple[object, bool], list[int]] = defaultdict(list)
    sampling = settings.local and "sampled" in settings.recipe.statistics
    for i, picture in enumerate(pictures):
        ample = sampling and is_ample(picture)
        groups[picture.pixels.shape if picture.mask is None else i, ample].append(i)
    parts = [
        _describe_batch([pictures[i] for i in group], settings, ample, n_jobs)
        for (_, ample), group in groups.items()
    ]
    if len(parts) == 1:
        return parts[0]
    return concatenate(parts)[np.argsort(np.concatenate(list(groups.values())))]


def _describe_batch(
    pictures: list[Picture], settings: Settings, ample: bool, n_jobs: int | None
) -> Descriptors:
    """Describe images that have one shape and no mask, or one masked image."""
    batch = make_batch(pictures)
    columns = no_keys(batch.count, batch.channels)
    if settings.keys:
        counts, columns["gaussians"] = radon_keys(batch, pictures[0], settings, n_jobs)
        columns["counts"] = counts[None].repeat(batch.count, axis=0)
    columns["depths"] = np.array([picture.depth for picture in pictures], np.uint8)
    if settings.local:
        wanted = settings.recipe.statistics
        if settings.recipe.key in wanted:
            columns |= vector_statistics(batch, wanted, ample, n_jobs)
        if settings.recipe.has_thumbnail:
            columns |= thumbnail_keys(batch, settings.angle_step)
        if "sketch" in wanted:
            columns["sketch"] = sketches(batch)
        if "swatch" in wanted:
            columns["swatch"] = cut_swatches(pictures)
    return Descriptors(settings, batch.channels, columns)
