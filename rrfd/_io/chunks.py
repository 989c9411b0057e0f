"""Grouping a stream of images into the chunks that threads and Dask workers take."""

from collections.abc import Callable, Iterable, Iterator

from .sources import Source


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
