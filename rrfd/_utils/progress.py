"""Reporting progress, with a bar or to the user's function."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Result = TypeVar("Result")

# True shows a bar. A function gets the units done and their total, or None if that is unknown.
Progress = bool | Callable[[int, int | None], object]


def with_progress(
    results: Iterable[tuple[int, Result]], progress: Progress, count: int, unit: str = "image"
) -> Iterator[Result]:
    """Yield the result of each (units done, result). A ``count`` of 0 is an unknown total."""
    if callable(progress):
        done = 0
        progress(done, count or None)
        for units, result in results:
            done += units
            progress(done, count or None)
            yield result
    elif progress:
        from tqdm import tqdm

        with tqdm(total=count or None, unit=unit, leave=False) as bar:
            for units, result in results:
                bar.update(units)
                yield result
    else:
        yield from (result for _, result in results)


def counted(
    results: Iterable[Result], progress: Progress, count: int, unit: str = "tile"
) -> Iterator[Result]:
    """``with_progress`` for results of one unit each."""
    return with_progress(((1, result) for result in results), progress, count, unit)


@contextmanager
def in_stages(progress: Progress, expected: int = 0) -> Iterator[Progress]:
    """Give a function one rising count, over stages that each count from 0. Bars stay separate.

    The total is ``expected``, or the sum of the stages' own once that is more.
    """
    if not callable(progress):
        yield progress
        return
    report, announced, before, latest = progress, 0, 0, 0

    def add_up(done: int, total: int | None) -> None:
        nonlocal announced, before, latest
        announced += 0 if done else total or 0
        before, latest = before + latest * (done <= latest), done
        report(before + done, max(expected, announced))

    yield add_up
    if before + latest < (total := max(expected, announced)):
        report(total, total)
