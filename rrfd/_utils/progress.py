"""Progress bars."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

Result = TypeVar("Result")


def with_progress(
    results: Iterable[tuple[int, Result]], progress: bool, count: int, unit: str = "image"
) -> Iterator[Result]:
    """Yield the result of each (units done, result), with a bar if ``progress`` is set."""
    if not progress:
        yield from (result for _, result in results)
        return
    from tqdm import tqdm

    with tqdm(total=count or None, unit=unit, leave=False) as bar:
        for done, result in results:
            bar.update(done)
            yield result


def counted(
    results: Iterable[Result], progress: bool, count: int, unit: str = "tile"
) -> Iterator[Result]:
    """Yield each of ``count`` results, one for each unit, with a bar if ``progress`` is set."""
    return with_progress(((1, result) for result in results), progress, count, unit)
