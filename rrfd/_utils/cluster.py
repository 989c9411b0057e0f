"""Feeding tasks to a Dask cluster whose workers may come and go."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, TypeVar

from distributed import Client, Future, default_client

from .checks import check_count
from .progress import Progress, with_progress

Result = TypeVar("Result")

_FEWEST_IMAGES = 16  # tasks hold multiples of this, which fill the kernels' lanes
_MOST_IMAGES = 256
_TASKS_A_THREAD = 4
_RECOUNT_SECONDS = 0.2


class Opaque:
    """Keeps Dask from searching a value for collections, or splitting it up."""

    def __init__(self, value: Any) -> None:
        self.value = value


class Feeder:
    """Sends one job of ``count`` images (0 if unknown), a few tasks for each thread at a time.

    ``chunk_size`` is the images in a task, or None to suit the cluster as it is at each moment.
    """

    def __init__(self, client: Client | None, count: int, chunk_size: int | None) -> None:
        self.chunk_size = None if chunk_size is None else check_count("chunk_size", chunk_size)
        self.client, self.count = client or default_client(), count
        self.sent, self.threads, self.counted_at = 0, 1, -math.inf

    def task_size(self) -> int:
        """The images for the next task.

        Large tasks hide Dask's cost for each. But those on the scheduler hold at most about half
        of the work that is left, so that there is some for workers that are still to come.
        """
        left = self.count - self.sent if self.count else self.sent  # as many again, at a guess
        share = _FEWEST_IMAGES * math.ceil(left / (2 * self._window() * _FEWEST_IMAGES))
        return self.chunk_size or min(max(share, _FEWEST_IMAGES), _MOST_IMAGES)

    def spans(self) -> Iterator[slice]:
        """The rows of each task."""
        stop = 0
        while stop < self.count:
            start, stop = stop, min(stop + self.task_size(), self.count)
            yield slice(start, stop)

    def map(
        self, work: Callable[..., Result], chunks: Iterable[Any], progress: Progress, *shared: Any
    ) -> Iterator[Result]:
        """Yield ``work(chunk, *shared)`` in order. A chunk is taken only when it is sent."""
        waiting = iter(chunks)
        pending: deque[tuple[int, Future[Result]]] = deque()

        def top_up() -> bool:
            for chunk in islice(waiting, max(0, self._window() - len(pending))):
                self.sent += len(chunk)
                future = self.client.submit(_apply, Opaque((work, chunk)), *shared, pure=False)
                pending.append((len(chunk), future))
            return bool(pending)

        def results() -> Iterator[tuple[int, Result]]:
            while top_up():
                images, future = pending[0]
                if future.done():
                    yield images, future.result()
                    pending.popleft()
                else:
                    with suppress(TimeoutError):  # workers may arrive during a long task
                        future.exception(_RECOUNT_SECONDS)

        try:
            yield from with_progress(results(), progress, self.count)
        finally:
            self.client.cancel([future for _, future in pending])

    def _window(self) -> int:
        """How many tasks the scheduler should hold."""
        if time.monotonic() > self.counted_at + _RECOUNT_SECONDS:
            self.threads = max(1, sum(self.client.nthreads().values()))
            self.counted_at = time.monotonic()
        return _TASKS_A_THREAD * self.threads


def _apply(task: Opaque, *shared: Any) -> Any:
    work, chunk = task.value
    return work(chunk, *shared)
