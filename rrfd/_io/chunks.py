"""Grouping a stream of images into the chunks that threads and Dask workers take."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, starmap
from typing import TypeVar

from .._utils.threads import run
from .sources import Source

Result = TypeVar("Result")

_TASK_PIXELS = 1 << 17


def chunks(
    images: Iterable[Source], is_full: Callable[[int, int], bool], file_pixels: int = 0
) -> Iterator[list[Source]]:
    """Yield lists of consecutive images, closing each when ``is_full(images, pixels)``.

    A file's size is unknown until it is opened, so it counts as ``file_pixels``.
    """
    chunk: list[Source] = []
    pixels = 0
    for image in images:
        chunk.append(image)
        pixels += image.size_hint or file_pixels
        if is_full(len(chunk), pixels):
            yield chunk
            chunk, pixels = [], 0
    if chunk:
        yield chunk


def each_image(
    work: Callable[[int, Source], Result], images: Iterable[Source], n_jobs: int | None
) -> Iterator[Result]:
    """Yield ``work(position, image)`` in order, from threads that take small images in groups."""

    def numbered() -> Iterator[list[tuple[int, Source]]]:
        done = 0
        for chunk in chunks(images, lambda _, pixels: pixels >= _TASK_PIXELS, _TASK_PIXELS):
            yield list(enumerate(chunk, done))
            done += len(chunk)

    return chain.from_iterable(run(lambda some: list(starmap(work, some)), numbered(), n_jobs))
