"""Maps and windows of stored images, and maps into stores."""

import dask.array as da
import numpy as np
import pytest
import tifffile
import xarray
import zarr
from numpy.testing import assert_array_equal
from stores import Counted
from textures import labelled, mosaic

import rrfd
from rrfd._io.raster import Raster
from rrfd._scenes import walk
from rrfd._scenes.drawing import Drawing, render

IMAGE = mosaic((333, 421))[0]
INSIDE = np.ones(IMAGE.shape, bool)
INSIDE[:200, :170] = False


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(walk, "TILE_SIDE", 160)


@pytest.fixture(scope="module")
def model():
    return rrfd.RRFDClassifier().fit(*labelled(7, (64, 64)))


def assert_same_map(got, expected):
    assert type(got) is type(expected)
    assert_array_equal(np.ma.getmaskarray(got), np.ma.getmaskarray(expected))
    assert_array_equal(got, expected)


def stored(kind, array, folder):
    if kind == "tiff":
        tifffile.imwrite(folder / "a.tif", array, tile=(48, 32), compression="zlib")
        return folder / "a.tif"
    if kind == "zarr":
        return zarr.array(array, chunks=(50, 70))
    return (
        xarray.DataArray(da.from_array(array, 90)) if kind == "xarray" else da.from_array(array, 90)
    )


@pytest.mark.parametrize("kind", ["tiff", "zarr", "dask", "xarray"])
def test_a_store_gives_what_its_array_gives(model, tmp_path, kind):
    image = IMAGE * INSIDE
    store = stored(kind, image, tmp_path)
    assert_same_map(model.predict_map(store, 32, nodata=0), model.predict_map(image, 32, nodata=0))
    mask = stored("zarr" if kind == "tiff" else kind, INSIDE, tmp_path)
    assert_same_map(
        rrfd.segment(store, 3, mask=mask, downscale=2),
        rrfd.segment(image, 3, mask=INSIDE, downscale=2),
    )
    got, expected = (rrfd.describe_windows(one, 32, 64) for one in (store, image))
    for name in expected.columns.keys() - {"depths"}:  # only a file declares its depth
        assert_array_equal(got.columns[name], expected.columns[name])


def test_a_dask_array_keeps_its_mask(model):
    image = np.ma.array(IMAGE, mask=~INSIDE)
    assert_same_map(model.predict_map(da.from_array(image, 90), 32), model.predict_map(image, 32))


def test_each_tile_is_read_once_and_written_once(model):
    image, mask = Counted(np.tile(IMAGE, (3, 2))), Counted(np.tile(INSIDE, (3, 2)))
    out = Counted(np.empty(image.shape, np.int8))
    drawing = model._drawing(lambda: model._raster(image, mask), "indices", 32)
    del image.sizes[:], mask.sizes[:]  # the search for a first pixel inside
    render(drawing, 1, out)
    needed = [image.array[drawing.grid.pixels(core)].size for core in drawing.grid.cores()]
    assert image.sizes == mask.sizes == needed
    assert len(out.sizes) == len(needed) > 20
    assert sum(out.sizes) == out.array.size


def test_a_mask_is_searched_only_until_it_leaves_enough():
    image = Counted(np.broadcast_to(np.uint8(1), (9000, 9000)))
    Raster.open(image, nodata=0)
    assert len(image.sizes) == 1
    with pytest.raises(rrfd.ImageError, match="no pixel inside"):
        Raster.open(image, nodata=1)


@pytest.mark.parametrize(("dtype", "outside"), [("i1", -1), ("u1", 255), ("f4", np.nan)])
@pytest.mark.parametrize("kind", ["numpy", "memmap", "zarr", "masked"])
def test_out_holds_the_map_and_no_class_outside_the_mask(tmp_path, kind, dtype, outside):
    out = {
        "numpy": lambda: np.empty(IMAGE.shape, dtype, "F"),
        "memmap": lambda: np.memmap(tmp_path / "out", dtype, "w+", shape=IMAGE.shape),
        "zarr": lambda: zarr.zeros(IMAGE.shape, dtype=dtype, chunks=(100, 100)),
        "masked": lambda: np.ma.masked_all(IMAGE.shape, dtype),
    }[kind]()
    expected = rrfd.segment(IMAGE, 3, mask=INSIDE).astype(dtype)
    assert rrfd.segment(IMAGE, 3, mask=INSIDE, out=out) is out
    assert np.ma.count_masked(out[:]) == (kind == "masked") * (~INSIDE).sum()
    assert_array_equal(np.ma.filled(out[:], outside), expected.filled(outside))


@pytest.mark.parametrize(("output", "outside"), [("labels", ""), ("probabilities", np.nan)])
def test_out_takes_labels_and_probabilities(model, output, outside):
    expected = model.predict_map(IMAGE, 32, output=output, mask=INSIDE)
    out = np.empty(expected.shape, expected.dtype)
    model.predict_map(IMAGE, 32, output=output, mask=INSIDE, out=out)
    assert_array_equal(out, expected.filled(outside))


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (np.empty((333, 420), int), "must have the map's"),
        (np.empty(IMAGE.shape, bool), "cannot hold"),
        (np.broadcast_to(0, IMAGE.shape), "read-only"),
        (True, "slice assignment"),
        ("map.jpg", "keep numbers exact"),
        ("missing/map.tif", "does not exist"),
    ],
)
def test_a_bad_out_is_refused_before_anything_is_read(out, message):
    image = Counted(IMAGE)
    with pytest.raises((ValueError, TypeError, OSError), match=message):
        rrfd.segment(image, 3, out=out)
    assert image.sizes == []


def test_out_may_not_be_the_image(tmp_path):
    image = IMAGE.astype(np.float32)
    np.save(npy := tmp_path / "a.npy", image)
    zarr.save_array(tmp_path / "a.zarr", image)
    for given, out in (
        (image, image[::-1]),
        (npy, np.load(npy, "r+")),
        (np.load(npy, "r")[:], np.load(npy, "r+")),
        (zarr.open_array(tmp_path / "a.zarr", mode="r"), zarr.open_array(tmp_path / "a.zarr")),
    ):
        with pytest.raises(ValueError, match="shares its storage"):
            rrfd.segment(given, 2, out=out)
    rrfd.write_map(IMAGE.mean() < IMAGE, path := tmp_path / "map.tif")
    with pytest.raises(ValueError, match="overwrite the input"):
        rrfd.segment(path, 2, out=path)
    with pytest.raises(FileExistsError, match="remove the file"):
        rrfd.segment(image, 2, out=npy)


@pytest.mark.parametrize("suffix", [".tif", ".png", ".npy"])
def test_out_may_be_a_file(tmp_path, suffix):
    path = rrfd.segment(IMAGE, 3, mask=INSIDE, out=tmp_path / f"map{suffix}")
    got = Raster.open(path, indices=True).stored(np.s_[:, :])[0][..., 0]
    assert_array_equal(got, rrfd.segment(IMAGE, 3, mask=INSIDE).astype(np.uint8).filled(255))


def test_a_file_holds_text_labels_as_their_indices(model, tmp_path):
    drawing = model._drawing(lambda: model._raster(IMAGE), "labels", 32)
    render(drawing._replace(values=model.classes_), 1, path := tmp_path / "map.tif")
    assert_array_equal(tifffile.imread(path), model.predict_map(IMAGE, 32, output="indices"))
    assert b'"CLASS_1" sample="0">fine<' in path.read_bytes()
    with pytest.raises(ValueError, match="For probabilities"):
        model.predict_map(IMAGE, output="probabilities", out=path)


def copying(raster, draw=None):
    """A drawing whose scores are the image's own pixels."""

    def copy(grid, tile, out, n_jobs):
        out[:] = tile.picture.pixels[:, :, 0][
            tuple(
                slice(side.start - held.start, side.stop - held.start)
                for side, held in zip(grid.covered(tile.core), tile.box, strict=True)
            )
        ]

    grid = walk.CellGrid(raster, walk.cell_axes(raster, 4, 0), 25, False, 4)
    return Drawing(grid, np.dtype(np.float32), (), draw or copy)


def test_a_file_holds_scores_as_floats(tmp_path):
    render(copying(Raster.open(IMAGE, INSIDE)), 1, path := tmp_path / "heat.tif")
    expected = np.where(INSIDE, IMAGE, np.nan).astype(np.float32)
    assert_array_equal(tifffile.imread(path), expected, strict=True)
    assert_array_equal(Raster.open(path).stored(np.s_[:, :])[1], INSIDE)


def test_the_old_map_stays_until_the_new_is_whole(tmp_path):
    rrfd.write_map([[1]], path := tmp_path / "map.tif")
    old = path.read_bytes()

    def draw(grid, tile, out, n_jobs):
        assert path.read_bytes() == old  # so it would be, were the process killed now
        if tile.core[0].start == 75:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        render(copying(Raster.open(IMAGE), draw), 1, path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], old)


def test_progress_counts_tiles(capsys):
    rrfd.segment(IMAGE, 2)
    assert capsys.readouterr().err == ""
    rrfd.segment(IMAGE, 2, progress=True)
    assert "0/9" in capsys.readouterr().err
    rrfd.describe_windows(IMAGE, 32, 80, progress=True)
    assert "tile" in capsys.readouterr().err
