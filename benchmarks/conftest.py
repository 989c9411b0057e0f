"""Times each case beside its peer, and ends the run with tables of ratios and a chart."""

import sys
from importlib import import_module

import pytest
from summary import SECTIONS, Bound, Race, summarise
from threadpoolctl import threadpool_limits
from timing import Runner, peak_megabytes

import rrfd
from rrfd import _core
from rrfd._radon.plan import plans

RACES, BOUNDS = [], []


def pytest_addoption(parser):
    parser.addoption("--network", action="store_true", help="also race the networks")


@pytest.fixture
def network(request):
    """For a case whose peer is a network: skips it without --network, and sets one thread."""
    if not request.config.getoption("--network"):
        pytest.skip("its peer is a network")
    import torch

    torch.set_num_threads(1)


@pytest.fixture
def use_kernels():
    """use_kernels(instruction_set): switch rrfd to it, until the case ends."""

    def switch(instruction_set):
        kernels = import_module(f"rrfd._core.{instruction_set}")
        for name, module in list(sys.modules.items()):
            if name.startswith("rrfd.") and "kernels" in vars(module):
                module.kernels = kernels
        plans.clear()

    yield switch
    switch(_core.INSTRUCTION_SET)


@pytest.fixture
def race(benchmark, request):
    """race(case, call, items, {peer: (call, items, target)}): the best of alternate rounds."""
    section = SECTIONS[request.path.stem]

    def run(case, call, items, peers, headline=None, blas=1, memory=True):
        def time_peers():
            for runner in theirs.values():
                if not runner.finished:
                    runner.refill_caches()
                    runner.time()

        def before_ours():
            time_peers()
            ours.refill_caches()

        with threadpool_limits(blas):
            theirs = {name: Runner(peer) for name, (peer, _, _) in peers.items()}
            ours = Runner(call)
            # This call also corrects the estimate, which the first call's set-up has swollen.
            megabytes = peak_megabytes(ours.time)
            benchmark.pedantic(call, setup=before_ours, rounds=ours.rounds)
            while not all(runner.finished for runner in theirs.values()):
                time_peers()
        for name, (_, count, target) in peers.items():
            times = benchmark.stats["min"] / items, min(theirs[name].times) / count
            benchmark.extra_info[name] = times[1]
            peak = megabytes if memory else None
            RACES.append(Race(section, case, name, *times, target, peak, headline))

    return run


@pytest.fixture
def bound():
    """bound(case, value, unit, most): record a figure, and check its ceiling if it has one."""

    def check(case, value, unit, most):
        BOUNDS.append(Bound(case, value, unit, most))
        assert most is None or value <= most, case

    return check


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary():
    rrfd.show_config()
    if RACES or BOUNDS:
        summarise(RACES, BOUNDS)
