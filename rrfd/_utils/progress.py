"""Progress bars."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

Result = TypeVar("Result")


def with_progress(
    results: Iterable[tuple[int, Result]], progress: bool, count: int
) -> Iterator[Result]:
    """Pass on results that come with the number of images behind each."""
    if not progress:
        yield from (result for _, result in results)
        return
    from tqdm import tqdm

    with tqdm(total=count or None, unit="image", leave=False) as bar:
        for done, result in results:
            bar.update(done)
            yield result
