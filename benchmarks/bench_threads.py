"""Two threads against one, and two Dask workers against two threads."""

import tempfile
from functools import cache, partial

import numpy as np
import pytest
from inputs import painted_scene, sized, textures
from PIL import Image

import rrfd
from rrfd._estimators.base import set_everywhere


@cache
def images():
    return textures(1024, 200, classes=16)


@cache
def fitted(kind):
    return kind().fit(images(), np.arange(1024) % 16)


@cache
def described():
    return rrfd.describe(images())


@cache
def large():
    return textures(1, 2048)[0]


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    for i, image in enumerate(images()):
        Image.fromarray(image).save(folder / f"{i}.png")
    return sorted(folder.iterdir())


@cache
def painted():
    image, strokes = painted_scene(2048)
    return rrfd.Segmenter().fit(image, strokes), image, strokes


@cache
def detector():
    return rrfd.DefectDetector().fit(images()[:1024:16])


def using(kind, n_jobs):
    return set_everywhere(fitted(kind), n_jobs=n_jobs)


CALLS = {
    "`describe`, arrays": lambda n, _: rrfd.describe(images(), n_jobs=n),
    "`describe`, files": lambda n, paths: rrfd.describe(paths, n_jobs=n),
    "`describe`, one of 2048 × 2048": lambda n, _: rrfd.describe([large()], n_jobs=n),
    "`radon`, 2048 × 2048": lambda n, _: rrfd.radon(large(), n_jobs=n),
    "`pairwise_distances`": lambda n, _: rrfd.pairwise_distances(described(), n_jobs=n),
    "`RRFDTransformer`": lambda n, _: using(rrfd.RRFDTransformer, n).transform(images()),
    "`fit`": lambda n, _: rrfd.RRFDClassifier(n_jobs=n).fit(images(), np.arange(1024) % 16),
    "`predict`": lambda n, _: using(rrfd.RRFDClassifier, n).predict(images()),
    "`kneighbors`": lambda n, _: using(rrfd.TextureIndex, n).kneighbors(images()),
    "`describe_windows`": lambda n, _: rrfd.describe_windows(large()[:1024], n_jobs=n),
    "`predict_map`": lambda n, _: using(rrfd.RRFDClassifier, n).predict_map(large()),
    "`segment`": lambda n, _: rrfd.segment(large()[:1024, :1024], 3, n_jobs=n),
    "`DefectDetector.fit`": lambda n, _: rrfd.DefectDetector(n_jobs=n).fit(images()[:1024:16]),
    "`anomaly_score`": lambda n, _: detector().set_params(n_jobs=n).anomaly_score(images()[:256]),
    "`anomaly_map`": lambda n, _: detector().set_params(n_jobs=n).anomaly_map(large()),
    "`Segmenter.fit`": lambda n, _: rrfd.Segmenter(n_jobs=n).fit(*painted()[1:]),
    "`Segmenter.predict_map`": lambda n, _: (
        painted()[0].set_params(n_jobs=n).predict_map(painted()[1])
    ),
}


@pytest.mark.parametrize("case", CALLS)
def bench_two_threads(race, paths, case):
    call = CALLS[case]
    race(
        f"{case}, two threads",
        lambda: call(2, paths),
        1,
        {"one thread": (lambda: call(1, paths), 1, 1.7)},
    )


@pytest.fixture(scope="module")
def client():
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize(
    "job", ["describe files", "write shards", "predict files", "describe arrays"]
)
def bench_dask(race, client, paths, tmp_path, job):
    many = [*images()] * 2 if job == "describe arrays" else paths * sized(2, 8)
    local = partial(rrfd.describe, many, n_jobs=2)
    remote = partial(rrfd.distributed.describe, many, client)
    if job == "predict files":
        model = using(rrfd.RRFDClassifier, 2)
        local = partial(model.predict, many)
        remote = partial(rrfd.distributed.predict, model, many, client)

    def shards():
        size = len(many) // 8 + 1  # so that no two are alike, as the second would be skipped
        remote(output=tempfile.mkdtemp(dir=tmp_path), chunk_size=size)

    race(
        f"two Dask workers, {job}",
        shards if job == "write shards" else remote,
        len(many),
        {"two threads": (local, len(many), 0.8)},
    )
