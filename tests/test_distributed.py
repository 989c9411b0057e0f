"""On a real cluster of worker processes, on loopback."""

import json
import os
import threading
import time

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from PIL import Image
from sklearn.pipeline import make_pipeline
from textures import as_bytes, assert_alike, labelled, mosaic, texture, write_folder

import rrfd
from rrfd import distributed
from rrfd._cli.main import main
from rrfd._scenes import walk

IMAGES, LABELS = labelled(14, (40, 40))


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def paths(tmp_path):
    paths = write_folder(tmp_path / "set", IMAGES, LABELS)
    Image.fromarray(as_bytes(texture((40, 50, 3)))).save(paths[-1])  # one colour file
    return paths


def test_describe_returns_what_it_does_locally(client, paths, monkeypatch):
    monkeypatch.chdir(paths[0].parents[1])
    relative = (path.relative_to(paths[0].parents[1]) for path in paths)
    got = distributed.describe(relative, client, chunk_size=5, angle_step=45, local=True)
    expected = rrfd.describe(paths, 45, local=True)
    assert_alike(got, expected)
    np.testing.assert_array_equal(got.columns["local"], expected.columns["local"])
    masks = IMAGES > 90
    assert_alike(distributed.describe(IMAGES, masks=masks), rrfd.describe(IMAGES, masks=masks), 0)
    with pytest.raises(rrfd.ImageError, match=r"images\[42\].*missing.png"):
        distributed.describe([*paths, "missing.png"], client)


def test_shards_open_as_one_collection(client, paths, tmp_path):
    distributed.describe(paths, client, output=tmp_path / "out", chunk_size=8, local=True)
    shards, whole = rrfd.load(tmp_path / "out"), rrfd.describe(paths, local=True)
    for index in (slice(None), slice(5, 30, 3), [41, 0, -2, 9], np.arange(42) % 5 == 0, 17):
        assert_alike(shards[index], whole[index])
    with pytest.raises(IndexError):
        shards[42]
    np.testing.assert_allclose(
        rrfd.pairwise_distances(shards), rrfd.pairwise_distances(whole), 1e-4
    )
    model = rrfd.RRFDClassifier().fit(shards, LABELS)
    np.testing.assert_array_equal(
        distributed.predict(model, shards, client, chunk_size=5), model.predict(whole)
    )
    np.testing.assert_allclose(
        distributed.pairwise_distances(shards, chunk_size=10), rrfd.pairwise_distances(whole), 1e-4
    )


def test_a_rerun_redoes_only_missing_damaged_and_changed_shards(client, paths, tmp_path):
    def run():
        shards = distributed.describe(paths, client, output=tmp_path / "out", chunk_size=8).shards
        return [(tmp_path / "out" / shard.name) for shard in shards]

    files = run()
    written = [file.stat().st_mtime_ns for file in files]
    files[1].unlink()
    with pytest.raises(rrfd.FormatError, match="missing"):
        rrfd.load(tmp_path / "out")
    with open(files[2], "r+b") as file:
        file.seek(20_000)
        file.write(b"damage")
    Image.fromarray(IMAGES[0]).save(paths[26])
    kept = [file.stat().st_mtime_ns == when for file, when in zip(run(), written, strict=True)]
    assert kept == [True, False, False, False, True, True]
    assert_alike(rrfd.load(tmp_path / "out")[:], rrfd.describe(paths))


def test_shards_are_named_by_each_pixel_and_mask_in_its_place(client, paths, tmp_path):
    image, mask = IMAGES[0], np.tri(40, dtype=bool)
    cases = [
        *((pixels, None) for pixels in (image, image.T, image[::-1], image.reshape(20, 80))),
        *((pixels, None) for pixels in (image.view(np.int8), np.ma.array(image, mask=~mask))),
        *((np.ma.array(image.T, mask=hidden), None) for hidden in (mask, mask.T)),
        *((paths[0], inside) for inside in (mask, mask.T, np.ma.array(mask, mask=mask[::-1]))),
        (image, mask.T),
    ]

    def shard(pixels, inside):
        got = distributed.describe([pixels], client, masks=[inside], output=tmp_path / "out")
        assert_alike(got[:], rrfd.describe([pixels], masks=[inside]))
        return got.shards[0].name

    assert len({shard(*case) for case in cases}) == len(cases)
    assert shard(np.asfortranarray(image), None) == shard(image, None)


def test_an_array_and_its_transpose_have_their_own_maps(client):
    image, model = mosaic((160, 160))[0], rrfd.RRFDClassifier().fit(IMAGES, LABELS)
    maps = da.compute(*(distributed.predict_map(model, one, 32) for one in (image, image.T)))
    np.testing.assert_array_equal(maps, [model.predict_map(one, 32) for one in (image, image.T)])


def test_shards_replace_no_other_file(client, tmp_path):
    def run(**options):
        return distributed.describe(IMAGES[:3], client, output=tmp_path, **options)

    rrfd.save(rrfd.TextureIndex().fit(IMAGES[:2]), tmp_path / "manifest.rrfd")
    with pytest.raises(FileExistsError, match="not a manifest"):
        run()
    assert os.listdir(tmp_path) == ["manifest.rrfd"]
    (tmp_path / run(force=True).shards[0].name).write_bytes(bytes(1000))
    assert_alike(run()[:], rrfd.describe(IMAGES[:3]))


def test_vectors_and_predictions(client, paths):
    transformer, model = rrfd.RRFDTransformer().fit(paths), rrfd.RRFDClassifier().fit(paths, LABELS)
    np.testing.assert_allclose(
        distributed.transform(transformer, paths, client), transformer.transform(paths), atol=1e-4
    )
    got = distributed.predict(model, paths, client, method="predict_proba")
    np.testing.assert_allclose(got, model.predict_proba(paths), atol=1e-4)


@pytest.mark.parametrize("illumination", ["gain", "paper"])
def test_the_lazy_matrix_and_neighbours(client, illumination):
    d = rrfd.describe(IMAGES)
    expected = rrfd.pairwise_distances(d, illumination=illumination)
    lazy = distributed.pairwise_distances(d, None, illumination, 16)
    assert lazy.chunks == ((16, 16, 10), (16, 16, 10))
    np.testing.assert_allclose(among := lazy.compute(), expected, 1e-8)
    np.testing.assert_array_equal(among, among.T)
    distances, indices = distributed.kneighbors(
        d[:5], d[5:], 4, client, illumination=illumination, chunk_size=2
    )
    np.testing.assert_array_equal(indices, expected[:5, 5:].argsort(axis=1)[:, :4])
    np.testing.assert_allclose(distances, np.sort(expected[:5, 5:])[:, :4], 1e-8)


@pytest.mark.parametrize(
    ("output", "nodata", "downscale"), [("labels", None, 1), ("probabilities", 0, 2)]
)
def test_maps_of_a_dask_array(client, monkeypatch, output, nodata, downscale):
    monkeypatch.setattr(walk, "TILE_SIDE", 160)
    image, model = (
        mosaic((333, 421))[0],
        rrfd.RRFDClassifier(downscale=downscale).fit(IMAGES, LABELS),
    )
    image[:200, :170] = 0
    got = distributed.predict_map(
        model, da.from_array(image, (100, 77)), 32, output=output, nodata=nodata
    )
    assert got.numblocks[:2] == (3, 3)
    got, expected = got.compute(), model.predict_map(image, 32, output=output, nodata=nodata)
    np.testing.assert_array_equal(np.ma.getmaskarray(got), np.ma.getmaskarray(expected))
    np.testing.assert_array_equal(got, expected)


class Windowless:
    """A model with no sizes to choose, which looks at the image before it draws."""

    def __init__(self, model):
        self.model, self._raster = model, model._raster

    def _drawing(self, open_raster, output):
        self.seen = open_raster().read(np.s_[150:160, 0:10]).pixels[..., 0]
        return self.model._drawing(open_raster, output)


def test_any_model_maps_a_dask_array_within_a_mask(client, monkeypatch):
    monkeypatch.setattr(walk, "TILE_SIDE", 160)
    image, model = mosaic((200, 260))[0], Windowless(rrfd.RRFDClassifier().fit(IMAGES, LABELS))
    inside = np.tri(200, 260, dtype=bool)
    got = distributed.predict_map(model, da.from_array(image, 90), mask=inside).compute()
    np.testing.assert_array_equal(model.seen, image[150:160, :10])
    np.testing.assert_array_equal(got.mask, ~inside)
    np.testing.assert_array_equal(got, model.model.predict_map(image, mask=inside))
    with pytest.raises(ValueError, match="Windowless has no stride"):
        distributed.predict_map(model, image, stride=4)


def test_the_commands_take_a_scheduler(client, paths, tmp_path, capsys):
    folder, model = str(paths[0].parents[1]), str(tmp_path / "m")
    (paths[0].parent / "damaged.png").write_bytes(b"\x89PNG")
    for words in (
        ["train", folder, "-o", model],
        ["predict", model, folder],
        ["evaluate", folder],
        ["search", folder, str(paths[3])],
        ["describe", folder, "-o", str(tmp_path / "d")],
    ):
        outputs = []
        for where in ([], ["--scheduler", client.scheduler.address]):
            assert main([*words, *where, "--json"]) == 1
            outputs.append(
                json.loads(capsys.readouterr().out, parse_float=lambda x: round(float(x), 2))
            )
        assert outputs[0] == outputs[1] != []


def test_nothing_is_lost_when_a_worker_is_killed(client, paths):
    victim = next(iter(client.run(os.getpid).values()))
    killed = threading.Event()

    def images():
        for i, path in enumerate(paths * 6):
            if i == 120:  # its earlier results and its queue die with it
                os.kill(victim, 9)
                killed.set()
                time.sleep(0.1)
            yield path

    got = distributed.describe(images(), client, chunk_size=6)
    assert killed.is_set()
    assert_alike(got, rrfd.describe(paths * 6))


class Listener:
    """A function for progress that, like a window's bar, can be neither pickled nor copied."""

    def __init__(self):
        self.calls, self.lock = [], threading.Lock()

    def __call__(self, done, total):
        self.calls.append((done, total))


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline], ids=["alone", "a step"])
def test_functions_for_progress_stay_on_this_machine(client, wrap):
    held, given = Listener(), Listener()
    classifier = rrfd.RRFDClassifier(n_jobs=2).fit(IMAGES, LABELS)
    expected = classifier.predict(IMAGES)
    model = wrap(classifier.set_params(progress=held))
    got = distributed.predict(model, IMAGES, client, chunk_size=16, progress=given)
    np.testing.assert_array_equal(got, expected)
    assert given.calls == [(0, 42), (16, 42), (32, 42), (42, 42)]
    assert (held.calls, classifier.progress, classifier.n_jobs) == ([], held, 2)


def test_describe_and_transform_report_to_a_function_that_cannot_be_sent(client):
    described, transformed = Listener(), Listener()
    distributed.describe(IMAGES, client, chunk_size=21, progress=described)
    transformer = rrfd.RRFDTransformer().fit(IMAGES[:1])
    distributed.transform(transformer, IMAGES, client, chunk_size=21, progress=transformed)
    assert described.calls == transformed.calls == [(0, 42), (21, 42), (42, 42)]


@pytest.mark.parametrize("kind", ["classifier", "segmenter", "detector"])
def test_a_lazy_map_leaves_the_function_for_progress_behind(client, kind):
    image, method = np.hstack([IMAGES[0], IMAGES[-1]]), "predict_map"
    if kind == "classifier":
        model = rrfd.RRFDClassifier().fit(IMAGES, LABELS)
    elif kind == "segmenter":
        model = rrfd.Segmenter().fit(image, np.indices(image.shape)[1] // 40 + 1)
    else:
        model, method = rrfd.DefectDetector().fit(IMAGES[:14]), "anomaly_map"
    expected = getattr(model, method)(image)
    lazy = getattr(distributed, method)(model.set_params(progress=Listener()), da.asarray(image))
    np.testing.assert_array_equal(client.compute(lazy, sync=True), expected)
