"""Tasks on a cluster that grows, on loopback."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from distributed import Client, LocalCluster

import rrfd
from rrfd._utils.cluster import Feeder

THREADS = 8


class Meeting:
    """A model that answers only once ``THREADS`` of its tasks run at the same time."""

    def get_params(self, deep=True):
        return {}

    def set_params(self):
        return self

    def predict(self, images):
        with Meeting.change:
            Meeting.arrived += 1
            Meeting.change.notify_all()
            met = Meeting.change.wait_for(lambda: Meeting.arrived >= THREADS, 10)
        return np.full(len(images), met)


@pytest.fixture
def client():
    options = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(n_workers=0, threads_per_worker=4, processes=False, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.parametrize("collection", [list, iter, rrfd.describe])
def test_workers_that_arrive_late_are_all_used(client, collection, monkeypatch):
    Meeting.change, Meeting.arrived = threading.Condition(), 0
    counted, nthreads = threading.Event(), client.nthreads
    monkeypatch.setattr(client, "nthreads", lambda: (nthreads(), counted.set())[0])
    with ThreadPoolExecutor(1) as pool:
        images = collection(np.ones((600, 8, 8)))
        answers = pool.submit(rrfd.distributed.predict, Meeting(), images, client)
        assert counted.wait(60)
        client.cluster.scale(THREADS // 4)
        assert answers.result(120).tolist() == [True] * 600


def test_a_large_job_has_large_tasks_until_near_its_end(client):
    client.cluster.scale(1)
    feeder = Feeder(client, 10_000, None)
    sizes = list(feeder.map(len, (range(10_000)[rows] for rows in feeder.spans()), False))
    assert (sum(sizes), sizes[0], sizes[-1]) == (10_000, 256, 16)


def test_a_tasks_own_timeout_is_raised(client):
    def work(chunk):
        raise TimeoutError("a slow disk")

    client.cluster.scale(1)
    with pytest.raises(TimeoutError, match="slow disk"):
        list(Feeder(client, 1, None).map(work, [[0]], False))
