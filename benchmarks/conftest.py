"""Times each case beside its peer, and ends the run with tables of ratios and a chart."""

import ctypes
import re
import sys
import time
from pathlib import Path
from typing import NamedTuple

import pytest
from report import print_table
from threadpoolctl import threadpool_limits

import rrfd

RESULTS = Path(__file__).with_name("results")


class Race(NamedTuple):
    case: str
    peer: str
    ours: float  # seconds an item
    theirs: float
    target: float | None  # the least that theirs / ours should be
    megabytes: float
    headline: str | None


RACES, BOUNDS = [], []


def pytest_addoption(parser):
    parser.addoption("--network", action="store_true", help="also race DINOv2-small")


def peak_megabytes(call):
    """How far resident memory rises during a call, on Linux."""
    if sys.platform != "linux":
        return float("nan")

    def high_water():
        return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1000

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = high_water()
    call()
    return high_water() - before


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


@pytest.fixture
def race(benchmark):
    """race(case, ours, items, {peer: (call, items, target)}): the best of alternate rounds."""

    def run(case, ours, items, peers, headline=None, blas=1):
        theirs = {name: [] for name in peers}

        def time_peers():
            for name, (call, count, _) in peers.items():
                if sum(theirs[name]) < 3:
                    theirs[name].append(seconds(call) / count)
            if first < 0.01:  # the peers have just emptied the caches
                ours()

        with threadpool_limits(blas):
            ours()
            megabytes, first = peak_megabytes(ours), seconds(ours)
            benchmark.pedantic(ours, setup=time_peers, rounds=max(3, min(40, int(1 / first))))
        for name, (_, _, target) in peers.items():
            benchmark.extra_info[name] = min(theirs[name])
            RACES.append(
                Race(
                    case,
                    name,
                    benchmark.stats["min"] / items,
                    min(theirs[name]),
                    target,
                    megabytes,
                    headline,
                )
            )

    return run


@pytest.fixture
def bound():
    """bound(case, value, unit, most): record a figure that has a ceiling, and check it."""

    def check(case, value, unit, most):
        BOUNDS.append([case, f"{float(f'{value:.3g}'):g} {unit}", f"{most:g} {unit}"])
        assert value <= most, case

    return check


def duration(value):
    unit, name = next(
        (u, n)
        for u, n in ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))
        if value >= u or n == "ns"
    )
    return f"{value / unit:.3g} {name}"


def speed_row(race):
    ratio = race.theirs / race.ours
    target = (
        "" if race.target is None else f"{race.target:,.4g}" + " (missed)" * (ratio < race.target)
    )
    shown = f"{ratio:,.0f}" if ratio > 100 else f"{ratio:.3g}"
    return (
        race.case,
        duration(race.ours),
        race.peer,
        duration(race.theirs),
        shown,
        target,
        f"{race.megabytes:.0f}",
    )


def draw_chart(races):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 0.42 * len(races) + 0.8), layout="constrained")
    axes = figure.subplots()
    ratios = [race.theirs / race.ours for race in races]
    bars = axes.barh([f"{race.headline}\nvs {race.peer}" for race in races], ratios, log=True)
    axes.bar_label(
        bars, [f"{ratio:,.0f}×" if ratio > 10 else f"{ratio:.1f}×" for ratio in ratios], padding=3
    )
    axes.set(xlim=(1, 3 * max(ratios)), xlabel="times as fast as the peer")
    axes.tick_params(axis="y", labelsize=8)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    RESULTS.mkdir(exist_ok=True)
    figure.savefig(RESULTS / "speed.png", dpi=100)


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary():
    rrfd.show_config()
    if RACES:
        header = ["case", "rrfd", "peer", "peer's time", "times as fast", "target", "peak MB"]
        print_table("Speed", header, map(speed_row, RACES))
    if BOUNDS:
        print_table("Scale", ["case", "measured", "ceiling"], BOUNDS)
    if headlines := [race for race in RACES if race.headline]:
        draw_chart(headlines)
        print(f"\nThe chart is {RESULTS / 'speed.png'}")
