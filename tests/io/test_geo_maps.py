"""Map files as GDAL reads them."""

import json
import shutil
import subprocess

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import rrfd
from rrfd._io import tiff_maps
from rrfd._io.decoded import turned
from rrfd._io.raster import Raster

rasterio = pytest.importorskip("rasterio")
pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

MAP = np.ma.array(np.arange(300 * 270).reshape(300, 270) % 3, mask=np.eye(300, 270))
NAMES = ["forêt 森", 'a<b & "c" &amp;</Item>', "two\nlines"]
NORTH_UP, SLANTED = rasterio.Affine(30, 0, 5e5, 0, -20, 4e6), rasterio.Affine(3, 1, 9, 2, -3, 70)
CUSTOM = "+proj=lcc +lat_1=36 +lat_2=34 +lat_0=33 +lon_0=-79 +ellps=GRS80"


def write_scene(path, anchor="Area", **place):
    size = {"height": 300, "width": 270, "count": 1, "dtype": "uint8"}
    with rasterio.open(path, "w", driver="GTiff", **size, **place) as file:
        file.update_tags(AREA_OR_POINT=anchor)
        file.write(np.ones((1, 300, 270), np.uint8))
    return path


@pytest.mark.parametrize("anchor", ["Area", "Point"])
@pytest.mark.parametrize(("crs", "transform"), [("EPSG:32617", NORTH_UP), (CUSTOM, SLANTED)])
def test_a_map_keeps_its_place_and_names_its_classes(tmp_path, crs, transform, anchor):
    scene = write_scene(tmp_path / "a.tif", anchor, crs=crs, transform=transform, ENDIANNESS="big")
    rrfd.write_map(MAP, path := tmp_path / "map.tif", classes=NAMES, like=scene)
    with rasterio.open(scene) as given, rasterio.open(path) as made:
        assert (made.crs, made.transform, made.nodata) == (given.crs, given.transform, 255)
        assert_array_equal(made.read(1), MAP.filled(255))
        assert made.colorinterp[0].name == "palette"
        assert len({made.colormap(1)[number] for number in (0, 1, 2, 255)}) == 4
        assert made.tags(1) == {"CLASS_0": NAMES[0], "CLASS_1": NAMES[1], "CLASS_2": r"two\nlines"}


@pytest.mark.skipif(not shutil.which("gdalinfo"), reason="needs GDAL's programs")
def test_gdalinfo(tmp_path):
    scene = write_scene(tmp_path / "a.tif", crs="EPSG:32617", transform=NORTH_UP)
    rrfd.write_map(MAP, path := tmp_path / "map.tif", classes=NAMES, like=scene)
    done = subprocess.run(["gdalinfo", "-json", "-checksum", path], capture_output=True, check=True)
    info = json.loads(done.stdout)
    (band,) = info["bands"]
    assert done.stderr == b""
    assert info["geoTransform"] == list(NORTH_UP.to_gdal())
    assert "32617" in info["coordinateSystem"]["wkt"]
    assert (band["noDataValue"], band["colorTable"]["count"]) == (255, 256)
    assert band["metadata"][""]["CLASS_1"] == NAMES[1]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["Area", "Point", "slanted", "control points"])
def test_each_pixel_of_a_turned_scene_keeps_its_place(tmp_path, orientation, kind):
    place = {"transform": SLANTED if kind == "slanted" else NORTH_UP}
    if kind == "control points":
        corners = [(0, 0), (300, 0), (0, 270)]
        point = rasterio.control.GroundControlPoint
        place = {"gcps": [point(i, j, *rasterio.transform.xy(SLANTED, i, j)) for i, j in corners]}
    anchor = "Point" if kind == "Point" else "Area"
    plain = write_scene(tmp_path / "a.tif", anchor, crs="EPSG:32617", **place)
    tags = [(274, "H", 1, orientation), *Raster.open(plain).scene.geo_tags]
    tifffile.imwrite(scene := tmp_path / "turned.tif", MAP.data, extratags=tags)
    rows, columns = (turned(at, orientation) for at in np.indices(MAP.shape))
    rrfd.write_map(0 * rows, path := tmp_path / "map.tif", like=scene)
    with rasterio.open(plain) as given, rasterio.open(path) as made:
        old, new = (file.gcps[0] or file.transform for file in (given, made))
    for at in ((0, 0), (7, 100)):
        expected = rasterio.transform.xy(old, rows[at], columns[at])
        assert_allclose(rasterio.transform.xy(new, *at), expected, atol=1e-6)


@pytest.mark.parametrize("suffix", [".tif", ".png"])
@pytest.mark.parametrize(
    ("numbers", "dtype", "nodata"),
    [
        ([0, 255], "u1", 254),
        (range(256), "u2", 65535),
        ([7, 65535], "u2", 65534),
        ([-1, 4], "i2", 32767),
        ([1, 70_000], "u4", 2**32 - 1),
    ],
)
def test_any_class_numbers_read_back_as_labels(tmp_path, suffix, numbers, dtype, nodata):
    labels = np.ma.array(np.resize(numbers, (20, 30)), mask=np.eye(20, 30))
    path, classes = tmp_path / f"map{suffix}", dict.fromkeys(numbers, "class")
    if suffix == ".png" and dtype not in ("u1", "u2"):
        with pytest.raises(ValueError, match=r"Write a \.tif"):
            rrfd.write_map(labels, path, classes=classes)
        return
    rrfd.write_map(labels, path, classes=classes)
    pixels, inside = Raster.open(path, indices=True).stored(np.s_[:, :])
    assert_array_equal(pixels[..., 0], labels.filled(nodata).astype(dtype), strict=True)
    assert_array_equal(inside, ~labels.mask)
    with rasterio.open(path) as made:
        assert made.nodata == nodata
    if dtype != "u4":
        with Image.open(path) as image:
            assert_array_equal(image, labels.filled(nodata))


def test_a_large_map_is_a_tiled_bigtiff(tmp_path, monkeypatch):
    for limit, big in ((1 << 30, False), (MAP.size - 1, True)):
        monkeypatch.setattr(tiff_maps, "_CLASSIC_BYTES", limit)
        monkeypatch.setattr(tiff_maps, "_MOST_IN_STRIPS", limit)
        rrfd.write_map(MAP, path := tmp_path / "map.tif")
        with tifffile.TiffFile(path) as tiff:
            assert (tiff.is_bigtiff, tiff.pages[0].is_tiled) == (big, big)
            assert_array_equal(tiff.asarray(), np.ma.filled(MAP, 255))


def test_like_and_classes_must_fit_the_map(tmp_path):
    scene = write_scene(tmp_path / "a.tif")
    with pytest.raises(ValueError, match="image that was mapped"):
        rrfd.write_map(MAP[1:], tmp_path / "map.tif", like=scene)
    with pytest.raises(ValueError, match="overwrite the input"):
        rrfd.write_map(MAP, scene, like=scene, force=True)
    with pytest.raises(ValueError, match="holds 2, which classes does not name"):
        rrfd.write_map(MAP, tmp_path / "map.tif", classes={0: "a", 1: "b"})
