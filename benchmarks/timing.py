"""The one rule by which rrfd and its peers are warmed and timed; and peak memory."""

import ctypes
import math
import re
import sys
import time
from pathlib import Path


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def peak_megabytes(call):
    """How far resident memory rises during a call, on Linux."""
    if sys.platform != "linux":
        call()
        return float("nan")

    def high_water():
        return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1000

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = high_water()
    call()
    return high_water() - before


class Runner:
    """One side of a race. Making it warms the call."""

    def __init__(self, call):
        self.call, self.times = call, []
        self.estimate = seconds(call)

    @property
    def rounds(self):
        """Half a second's worth, from 3 to 40; but a slow call stops once it has had two."""
        least = min(3, math.ceil(2 / self.estimate))
        return max(least, min(40, int(0.5 / self.estimate)))

    @property
    def finished(self):
        return len(self.times) >= self.rounds

    def refill_caches(self):
        """The other side has just emptied them, which a short call would feel."""
        if self.estimate < 0.01:
            self.call()

    def time(self):
        self.times.append(seconds(self.call))
        self.estimate = min(self.estimate, self.times[-1])
