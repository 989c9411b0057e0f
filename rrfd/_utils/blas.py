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
    """A context in which BLAS has one thread. Overlapping calls share it; the last restores it.

    Some libraries have one limit for the process and some have one for each thread. So whoever
    lowers a limit owes its restoring, and on leaving passes that debt to any caller that found the
    limit lowered already.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.debts: dict[int, dict[str, tuple[Any, int]]] = {}  # by thread, then by library
        self.heirs: set[int] = set()

    @property
    def held(self) -> bool:
        return threading.get_ident() in self.debts

    @contextmanager
    def __call__(self, inherit: bool = True) -> Iterator[None]:
        """Without ``inherit`` it takes on no debts, as a task may outlive an interrupted call."""
        if self.held:
            yield
            return
        thread = threading.get_ident()
        libraries = _libraries("scipy.linalg" in sys.modules)
        try:
            with self.lock:
                owed = self.debts[thread] = {}
                if inherit:
                    self.heirs.add(thread)
                for library in libraries:
                    if (count := library.num_threads) not in (1, None):
                        owed[library.filepath] = library, count
                        _set_threads(library, 1)
            yield
        finally:
            with self.lock:
                self._leave(thread)

    def _leave(self, thread: int) -> None:
        self.heirs.discard(thread)
        for path, debt in self.debts.pop(thread, {}).items():
            if heirs := [other for other in self.heirs if path not in self.debts[other]]:
                self.debts[heirs[0]][path] = debt
            else:
                _set_threads(*debt)

    def after_fork(self) -> None:
        """The child has none of its parent's calls in progress."""
        self.lock = threading.Lock()
        self.heirs.clear()
        for thread in list(self.debts):
            self._leave(thread)


single_threaded_blas = BlasLimit()
