import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from joblib import Parallel, cpu_count, delayed, parallel_config
from textures import texture
from threadpoolctl import threadpool_info, threadpool_limits

import rrfd
from rrfd._radon import plan
from rrfd._utils import threads

IMAGES = [texture((64 + i % 5, 64, 3), i) for i in range(140)]


def job(n_jobs=None):
    return rrfd.pairwise_distances(rrfd.describe(IMAGES, n_jobs=n_jobs), n_jobs=n_jobs)


def blas_threads():
    return {lib["num_threads"] for lib in threadpool_info() if lib["user_api"] == "blas"}


def test_calls_from_several_threads_share_the_cache_and_the_blas_limit(monkeypatch):
    expected, before = job(1), blas_threads()
    monkeypatch.setattr(plan, "CACHE_BYTES", 400_000)  # so that plans are evicted meanwhile
    plan.plans.clear()
    with ThreadPoolExecutor(6) as pool:
        for got in pool.map(job, [None, 1, 2] * 4):
            np.testing.assert_array_equal(got, expected)
        assert blas_threads() == before
    assert sum(thread.name.startswith("rrfd") for thread in threading.enumerate()) <= cpu_count()


@pytest.mark.skipif(not blas_threads(), reason="this BLAS has no thread control")
def test_blas_is_restored_by_the_last_call_even_after_an_error():
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        with pytest.raises(KeyError), threads.single_threaded_blas():
            with threads.single_threaded_blas():
                pass
            assert blas_threads() == {1}
            raise KeyError
        assert blas_threads() == before


def test_the_last_thread_to_leave_restores_blas_though_another_lowered_it():
    before, inside, leave = blas_threads(), threading.Event(), threading.Event()

    def later_call():
        with threads.single_threaded_blas():
            inside.set()
            leave.wait(60)
            return blas_threads()

    with ThreadPoolExecutor(1) as pool:
        with threads.single_threaded_blas():
            during = pool.submit(later_call)
            inside.wait(60)
        leave.set()
        assert during.result() <= {1}
        assert blas_threads() == before


def test_the_floating_point_mode_is_untouched():
    before = np.geterr()
    job(1)
    assert np.geterr() == before
    assert np.float32(1e-38) / np.float32(100) > 0  # denormals are not flushed
    assert np.float64(1) + 1e-20 == 1 == np.float64(1) - 1e-20  # rounding is to nearest


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_works_even_if_a_lock_was_held():
    expected = job()
    with plan.plans.lock:
        pool = multiprocessing.get_context("fork").Pool(1)
    with pool:
        np.testing.assert_array_equal(pool.apply_async(job).get(120), expected)


def test_joblib_workers_take_only_their_share():
    with parallel_config("loky", inner_max_num_threads=1):
        assert Parallel(2)(delayed(threads.thread_count)() for _ in range(2)) == [1, 1]


def test_one_job_stays_on_the_calling_thread():
    assert set(threads.run(lambda _: threading.get_ident(), range(9), 1)) == {threading.get_ident()}


@pytest.mark.skipif(cpu_count() < 2, reason="needs the pool")
def test_an_interrupt_abandons_the_tasks_that_are_running():
    started, steps = threading.Event(), []

    def endless(_):
        for step in threads.run(lambda i: started.wait(0.001) or started.set(), range(10**9), None):
            steps.append(step)

    def interrupted():
        yield from range(2)
        started.wait(60)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(threads.run(endless, interrupted(), 2))
    everyone = threading.Barrier(2)  # it opens only once both threads are free again
    assert sorted(threads.run(lambda _: everyone.wait(60), range(2), 2)) == [0, 1]


def run_python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_describing_loads_no_heavy_library():
    code = "import rrfd, sys, numpy; rrfd.describe(numpy.ones((1, 9, 9))); print(*sys.modules)"
    loaded = set(run_python(code).stdout.split())
    assert "rrfd" in loaded
    assert not loaded & {"sklearn", "scipy", "PIL", "matplotlib", "dask"}


def test_the_environment_chooses_the_instruction_set():
    code = "import rrfd; rrfd.show_config()"
    assert "instruction set: baseline" in run_python(code, RRFD_SIMD="baseline").stdout
    assert "choose from" in run_python(code, RRFD_SIMD="mmx").stderr


LATE_WORK = """if True:
    import atexit, threading, numpy, rrfd
    images = numpy.random.default_rng(0).random((200, 64, 64))

    def work():
        model = rrfd.paper_classifier("median").fit(images[:6], [0, 1] * 3)
        print(len(model.predict(images)), any("rrfd" in t.name for t in threading.enumerate()))

    def after_main():
        threading.main_thread().join()
        work()

    """


@pytest.mark.parametrize("before", ["", "rrfd.describe(images);"], ids=["first use", "second use"])
def test_the_pool_serves_a_thread_after_the_main_one_has_ended(before):
    done = run_python(f"{LATE_WORK}{before}threading.Thread(target=after_main).start()")
    assert (done.stdout, done.stderr) == ("200 True\n", "")


def test_an_exit_handler_may_work():
    done = run_python(f"{LATE_WORK}atexit.register(work)")
    assert (done.stdout[:3], done.stderr) == ("200", "")


def test_the_caller_does_the_work_if_no_thread_can_start(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threads, "_pool", threads.Pool())
    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert threads.run_aside(threading.get_ident) == threading.get_ident()
    assert list(threads.run(abs, range(-9, 0), 2)) == list(range(9, 0, -1))
    assert not hasattr(threads._task, "abandoned")


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_all_results_come_in_order_or_else_the_first_error(n_jobs):
    assert threads.run_all(lambda i: -i, range(200), n_jobs) == list(range(0, -200, -1))
    tried = []

    def failing(i):
        tried.append(i)
        threading.Event().wait(0.02 * (i == 5))  # so that a later error comes sooner
        if i >= 5:
            raise KeyError(i)

    with pytest.raises(KeyError, match="5"):
        threads.run_all(failing, range(200), n_jobs)
    assert len(tried) <= 5 + n_jobs


@pytest.mark.parametrize("count", [0, 1, 4, 5, 16, 17, 100])
def test_even_spans_cover_the_range_within_the_size(count):
    parts = [range(count)[some] for some in threads.even_spans(count, 8)]
    assert [i for part in parts for i in part] == list(range(count))
    assert all(0 < len(part) <= 8 for part in parts)
