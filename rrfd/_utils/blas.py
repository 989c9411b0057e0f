"""Holding BLAS to one thread while rrfd's own threads are at work."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any


@cache
def _libraries(with_scipy: bool) -> list[Any]:
    """The loaded BLAS libraries. SciPy brings its own, so its arrival calls for a new search."""
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _set_threads(library: Any, count: int) -> None:
    library.set_num_threads(count)
    # Newer threadpoolctl would otherwise ignore every other thread, the one that restores included.
    getattr(library, "clear_controlling_thread", lambda: None)()


class BlasLimit:
    """A context in which BLAS has one thread. Several threads may be inside it at once.

    On entering, a thread lowers each library's limit to one and saves the old value. On leaving it
    restores what it saved, which is all that a library with a limit for each thread needs.

    Other libraries have one limit for the process, so a second thread finds it at one and saves
    nothing. If that thread is still inside when the first leaves, it takes over the saved value,
    and restores it when it leaves in turn.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        # The limits that each thread inside must restore: thread -> path -> (library, old limit).
        self.saved: dict[int, dict[str, tuple[Any, int]]] = {}
        self.successors: set[int] = set()  # the threads inside that may take over a limit

    @property
    def held(self) -> bool:
        """Whether the calling thread is inside the context."""
        return threading.get_ident() in self.saved

    @contextmanager
    def __call__(self, take_over: bool = True) -> Iterator[None]:
        """Enter the context. A thread that is already inside changes nothing.

        With ``take_over=False`` this thread restores only the limits that it lowered itself. Pool
        tasks use that: one may outlive an interrupted call, whose limits must come back at once.
        """
        if self.held:
            yield
            return
        thread = threading.get_ident()
        libraries = _libraries("scipy.linalg" in sys.modules)
        try:
            with self.lock:
                lowered = self.saved[thread] = {}
                if take_over:
                    self.successors.add(thread)
                for library in libraries:
                    if (count := library.num_threads) not in (1, None):
                        lowered[library.filepath] = library, count
                        _set_threads(library, 1)
            yield
        finally:
            with self.lock:
                self._leave(thread)

    def _leave(self, thread: int) -> None:
        """Restore the thread's saved limits, or hand each to a thread that still relies on it."""
        self.successors.discard(thread)
        for path, limit in self.saved.pop(thread, {}).items():
            if others := [other for other in self.successors if path not in self.saved[other]]:
                self.saved[others[0]][path] = limit
            else:
                _set_threads(*limit)

    def after_fork(self) -> None:
        """Restore every limit in a forked child, where the threads that saved them are gone."""
        self.lock = threading.Lock()
        self.successors.clear()
        for thread in list(self.saved):
            self._leave(thread)


single_threaded_blas = BlasLimit()
