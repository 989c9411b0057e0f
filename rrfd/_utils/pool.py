"""Worker threads that serve for as long as Python runs.

``concurrent.futures`` closes its pools when the main thread ends, though other threads go on.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import Queue
from typing import Any, TypeVar

Result = TypeVar("Result")


class Pool:
    """Daemon threads, started as they are needed, that take calls from one queue."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget all threads and calls, as a forked child must."""
        self.lock = threading.Lock()
        self.queue: Queue[tuple[Callable[[], Any], Future[Any]]] = Queue()
        self.threads = 0

    def submit(self, call: Callable[[], Result], most_threads: int) -> Future[Result]:
        """Queue a call, first starting a thread if all are busy and there are too few."""
        future: Future[Result] = Future()
        with self.lock:
            if self.threads <= self.queue.unfinished_tasks and self.threads < most_threads:
                self._start_thread()
            if self.threads:
                self.queue.put((call, future))
                return future
        _settle(call, future)
        return future

    def join(self) -> None:
        """Wait for the calls that are running, so that none outlives the memory that it uses."""
        self.queue.join()

    def _start_thread(self) -> None:
        try:
            threading.Thread(target=self._serve, name=f"rrfd_{self.threads}", daemon=True).start()
        except RuntimeError:  # from 3.12 on, Python starts no thread for an exit handler
            return
        self.threads += 1

    def _serve(self) -> None:
        while True:
            _settle(*self.queue.get())
            self.queue.task_done()


def _settle(call: Callable[[], Result], future: Future[Result]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)
