"""One pool of threads for the whole process."""

import atexit
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import nullcontext
from functools import cache, partial
from itertools import chain, islice
from numbers import Integral
from typing import Any, Self, TypeVar

from .blas import single_threaded_blas
from .pool import Pool

Item = TypeVar("Item")
Result = TypeVar("Result")

# In a pool thread, ``_task.abandoned`` is an event that is set once the caller has stopped waiting.
_task = threading.local()
_pool = Pool()


def thread_count(n_jobs: int | None = None) -> int:
    """The threads that a call may use. ``None`` and -1 mean all, -2 all but one, and so on."""
    check_n_jobs(n_jobs)
    if n_jobs == 1:
        return 1
    cores = _cores()
    if n_jobs is not None and n_jobs > 0:
        return min(int(n_jobs), cores)
    # joblib tells its workers their share of the cores through this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    if share.isdecimal() and int(share) > 0:
        cores = min(cores, int(share))
    return max(1, cores + 1 + int(n_jobs or -1))


def check_n_jobs(n_jobs: object) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs is {n_jobs!r}; use None for all cores, or a nonzero integer.")


def _cores() -> int:
    return _cores_within(frozenset(os.sched_getaffinity(0) if sys.platform == "linux" else ()))


@cache
def _cores_within(affinity: frozenset[int]) -> int:
    """The number of usable cores. ``affinity`` is only the cache's key."""
    from joblib import cpu_count  # knows affinity and cgroup quotas; slow to import

    return int(cpu_count())


def run(
    work: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None
) -> Iterator[Result]:
    """Yield ``work(item)`` in order, reading only a few items ahead.

    A single item runs on the calling thread, so that the ``run`` calls inside it may spread out.
    Inside a pool thread ``run`` is a plain loop that ends when the outer call is abandoned.
    """
    check_n_jobs(n_jobs)
    items = iter(items)
    abandoned: threading.Event | None = getattr(_task, "abandoned", None)
    head = list(islice(items, 2)) if abandoned is None and n_jobs != 1 else []
    threads = thread_count(n_jobs) if len(head) > 1 else 1
    if threads > 1:
        yield from _run_in_pool(work, chain(head, items), threads)
        return
    for item in chain(head, items):
        if abandoned is not None and abandoned.is_set():
            raise CancelledError
        yield work(item)


def run_all(
    work: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None
) -> list[Result]:
    """All that ``run`` would yield, for items and results that can be held at once.

    The caller works too, and each thread takes its next item itself. Handing out each would cost
    short tasks most of their gain.
    """
    items = list(items)
    shared = len(items) > 1 and not hasattr(_task, "abandoned")
    threads = min(thread_count(n_jobs), len(items)) if shared else 1
    if threads == 1:
        return list(run(work, items, n_jobs))
    numbered = enumerate(items)
    results: dict[int, Result] = {}
    errors: dict[int, Exception] = {}

    def serve() -> None:
        for number, item in run(lambda pair: pair, numbered, 1):  # stops if the call is abandoned
            try:
                results[number] = work(item)
            except Exception as error:
                errors[number] = error
                deque(numbered, maxlen=0)

    with _Call() as call:
        for _ in range(threads - 1):
            call.submit(serve)
        call.as_task(serve)
        for helper in call.pending:
            if not helper.cancel():
                helper.result()
    if errors:
        raise errors[min(errors)]
    return [results[number] for number in range(len(items))]


def run_aside(work: Callable[[], Result]) -> Result:
    """Run one long library call on the pool, so that Ctrl-C need not wait for its end."""
    if hasattr(_task, "abandoned"):
        return work()
    (result,) = _run_in_pool(lambda call: call(), iter([work]), 1)
    return result


def spans(count: int, size: int) -> list[slice]:
    """Cut ``range(count)`` into the fewest slices of at most ``size``."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def even_spans(count: int, size: int) -> list[slice]:
    """As ``spans``, but an even number of one size, which keeps threads equally busy.

    What fills no more than half of one stays whole.
    """
    parts = 2 * -(-count // (2 * size)) if 2 * count > size else 1
    return spans(count, -(-count // parts) or 1)


class _Call:
    """The tasks of one call, which share its limit on BLAS, and are abandoned when it ends."""

    def __init__(self) -> None:
        self.pending: deque[Future[Any]] = deque()
        self._abandoned, self._limited = threading.Event(), single_threaded_blas.held

    def submit(self, work: Callable[[], object]) -> None:
        self.pending.append(_pool.submit(partial(self.as_task, work), _cores()))

    def as_task(self, work: Callable[[], Result]) -> Result:
        _task.abandoned = self._abandoned
        try:
            with single_threaded_blas(take_over=False) if self._limited else nullcontext():
                return work()
        finally:
            del _task.abandoned  # the thread may be the caller's

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._abandoned.set()
        for future in self.pending:
            future.cancel()


def _run_in_pool(
    work: Callable[[Item], Result], items: Iterator[Item], threads: int
) -> Iterator[Result]:
    """Yield ``work(item)`` in order from the pool."""
    # Where the pool itself is the cap, queued tasks keep it busy while results are consumed.
    ahead = 2 * threads if threads >= _cores() else threads
    with _Call() as call:
        for item in items:
            if len(call.pending) == ahead:
                yield call.pending.popleft().result()
            call.submit(partial(work, item))
        while call.pending:
            yield call.pending.popleft().result()


def in_forked_child(reset: Callable[[], None]) -> None:
    """Have ``reset`` called in the child after every fork."""
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=reset)


atexit.register(_pool.join)
in_forked_child(_pool.reset)  # the child has none of its parent's threads
in_forked_child(single_threaded_blas.after_fork)
