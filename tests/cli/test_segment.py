"""``rrfd segment`` on scenes, masks and stacks."""

import json

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.metrics import adjusted_rand_score
from textures import labelled, mosaic

import rrfd
from rrfd._cli.job import Job
from rrfd._cli.main import main
from rrfd._scenes import walk

IMAGES, LABELS = labelled(7, (64, 64))
IMAGE, TRUTH = mosaic()
INSIDE = np.ones(IMAGE.shape, bool)
INSIDE[:70, :90] = False


@pytest.fixture(scope="module")
def model():
    return rrfd.RRFDClassifier().fit(IMAGES, LABELS)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, model):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(walk, "TILE_SIDE", 160)
    rrfd.save(model, "model")

    def run(command, code=0):
        assert main(["segment", *command.split(), "--json"]) == code
        out, err = capsys.readouterr()
        return err if code else json.loads(out)

    return run


def placed(x):
    return [(33550, "d", 3, (30, 30, 0)), (33922, "d", 6, (0, 0, 0, x, 4e6, 0))]


@pytest.mark.parametrize("option", ["--mask mask.png", "--mask mask.tif", "--nodata -9999"])
def test_a_geotiff_within_a_mask(run, model, option):
    image = np.where(INSIDE, IMAGE, np.float32(-9999))
    tifffile.imwrite("scene.tif", image, tile=(64, 64), compression="zlib", extratags=placed(5))
    Image.fromarray(INSIDE).save("mask.png")
    tifffile.imwrite("mask.tif", INSIDE * np.uint16(3))
    rows = run(f"scene.tif --model model -o map.tif --plot plot.png {option}")
    expected = model.predict_map(image, output="indices", mask=INSIDE).astype(np.uint8)
    with tifffile.TiffFile("map.tif") as tiff:
        assert_array_equal(tiff.asarray(), expected.filled(255))
        assert tiff.pages[0].tags.valueof(33922)[3] == 5
        assert ">medium<" in tiff.pages[0].tags.valueof(42112)
    assert_allclose([r["share"] for r in rows], np.bincount(expected.compressed()) / INSIDE.sum())
    assert run(f"scene.tif --model model {option}") == rows


def test_a_stack_with_a_model(run, model):
    slices = [IMAGE, 0 * IMAGE, IMAGE[::-1]]
    for x, page in enumerate(slices):
        tifffile.imwrite("stack.tif", page, append=True, metadata=None, extratags=placed(x))
    assert "--stack" in run("stack.tif --model model", code=1)
    for name in ("map.tif", "map.npy"):
        run(f"stack.tif --model model --stack --nodata 0 -o {name}")
    with tifffile.TiffFile("map.tif") as tiff:
        assert [page.tags.valueof(33922)[3] for page in tiff.pages] == [0, 1, 2]
        maps = tiff.asarray()
    assert_array_equal(np.load("map.npy"), maps)
    assert (maps[1] == 255).all()
    for k in (0, 2):
        expected = model.predict_map(slices[k], output="indices", nodata=0)
        assert_array_equal(maps[k], np.ma.filled(expected.astype(np.uint8), 255))


def test_a_stack_has_one_clustering(run):
    order = np.random.default_rng(0).permutation(len(IMAGES))  # each slice is of one texture
    tifffile.imwrite("stack.tif", np.stack(IMAGES)[order], imagej=True)
    run("stack.tif -n 3 --stack -o map.tif")
    truth = np.repeat(np.array(LABELS)[order], 64 * 64)
    assert adjusted_rand_score(truth, tifffile.imread("map.tif").ravel()) > 0.9


class Numbered:
    """A model whose classes are a label image's numbers, and which has no windows to choose."""

    _keeps_class_numbers, classes_ = True, np.array([0, 7, 255])

    def __init__(self, model):
        self._raster, self._drawing = (
            model._raster,
            lambda raster, output: model._drawing(raster, output),
        )


def test_a_model_that_keeps_its_class_numbers(run, model, monkeypatch):
    monkeypatch.setattr(Job, "load", lambda *_: Numbered(model))
    Image.fromarray(np.dstack([IMAGE, INSIDE * np.uint8(255)])).save("scene.png")
    assert [r["number"] for r in run("scene.png --model model -o map.tif")] == [0, 7, 255]
    indices = model.predict_map("scene.png", output="indices").data
    assert_array_equal(
        tifffile.imread("map.tif"), np.where(INSIDE, Numbered.classes_[indices], 254)
    )
    assert "Numbered has no window" in run("scene.png --model model --window 32", code=1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--stack", "not a TIFF"),
        ("--stack -o map.png", "cannot hold a stack"),
        ("--stack --plot plot.png", "one picture"),
        ("--mask small.png", "height and width"),
        ("--mask missing.png", "--mask (missing.png) cannot be opened"),
        ("--mask small.png -o small.png --force", "overwrite the input"),
    ],
)
def test_refusals(run, words, message):
    Image.fromarray(IMAGE).save("scene.png")
    Image.fromarray(INSIDE[1:]).save("small.png")
    assert message in run(f"scene.png -n 2 {words}", code=1)


def test_a_real_landsat_scene(run, data):
    rasterio = pytest.importorskip("rasterio")
    run(f"{(scene := data / 'landsat' / 'landsat_multiband.tif')} -n 4 -o map.tif")
    with rasterio.open(scene) as given, rasterio.open("map.tif") as made:
        assert (made.crs, made.transform) == (given.crs, given.transform)
        assert_array_equal(made.read_masks(1), given.read_masks().min(axis=0))
