"""The reader against GDAL and Pillow, over a grid of files that GDAL writes."""

import itertools
import os
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from stores import assert_boxes_match_the_whole

from rrfd._io.sources import source

rasterio = pytest.importorskip("rasterio")
pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

SHAPE = (37, 43)  # the last strips and tiles are partial
SAMPLES = [("uint8", bits) for bits in (1, 3, 4, 8)] + [("uint16", bits) for bits in (10, 12, 16)]
SAMPLES += [("int8", 8), ("int16", 16), ("uint32", 32), ("int32", 32)]
SAMPLES += [("float32", 16), ("float32", 32), ("float64", 64)]
BANDS = [(count, "minisblack") for count in (1, 2, 3, 4, 6)] + [(3, "rgb"), (3, "ycbcr")]
CODECS = [(name, 1) for name in ("none", "packbits", "lzw", "deflate", "zstd", "lzma", "lerc")]
CODECS += [("lerc_zstd", 1), ("jpeg", 1), ("webp", 1), ("ccittfax3", 1), ("ccittfax4", 1)]
CODECS += [("ccittrle", 1), ("lzw", 2), ("deflate", 2), ("zstd", 3)]


def can_write(dtype, bits, count, photometric, codec, predictor, interleave, *_):
    whole = bits == 8 * np.dtype(dtype).itemsize
    if photometric == "ycbcr" and (codec, interleave) != ("jpeg", "pixel"):
        return False
    if codec in ("jpeg", "webp"):
        colour = (count, interleave) == (3, "pixel")
        return dtype == "uint8" and whole and count <= 4 and (colour or codec == "jpeg")
    if predictor == 2 and dtype == "float64":  # the oldest rasterio's libtiff cannot
        return False
    if codec.startswith("ccitt"):
        return bits == count == 1
    return predictor != 3 or "float" in dtype if whole else predictor == 1 and "lerc" not in codec


def grid():
    """A seeded choice of files for each codec. A large RRFD_EXAMPLES gives them all."""
    layouts = itertools.product(["pixel", "band"], [False, True], ["little", "big"])
    kinds = list(itertools.product(SAMPLES, BANDS, layouts))
    for codec in CODECS:
        cases = [(*samples, *bands, *codec, *layout) for samples, bands, layout in kinds]
        cases = [case for case in cases if can_write(*case)]
        count = int(os.environ.get("RRFD_EXAMPLES", 40)) // 2
        yield from random.Random(0).sample(cases, min(count, len(cases)))


def write(path, bands, driver="GTiff", mask=None, **options):
    size = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    with rasterio.open(path, "w", driver=driver, dtype=bands.dtype, **size, **options) as file:
        file.write(bands)
        if mask is not None:
            file.write_mask(mask)
    return path


def waves(count, dtype="uint8", top=200):
    """Smooth bands, as JPEG's decoders differ in how they fill in colour between samples."""
    band, y, x = np.ogrid[:count, : SHAPE[0], : SHAPE[1]]
    values = top * (0.55 + 0.4 * np.sin(2 * band + y / 14 + x / 19))
    return (values - top / 2 * (np.dtype(dtype).kind != "u")).round(2).astype(dtype)


@pytest.mark.parametrize("case", list(grid()), ids=lambda case: "-".join(map(str, case)))
def test_tiff(tmp_path, case):
    dtype, bits, count, photometric, codec, predictor, interleave, tiled, order = case
    options = {"photometric": photometric, "compress": codec, "predictor": predictor}
    options |= {"interleave": interleave, "endianness": order, "nbits": bits, "blockysize": 16}
    options |= {"tiled": True, "blockxsize": 32} if tiled else {}
    bands = waves(count, dtype, 2 ** min(bits, 14))
    path = write(tmp_path / "a.tif", bands, webp_lossless=True, **options)
    with rasterio.open(path) as file:
        expected = np.moveaxis(file.read(), 0, 2)
    if bits < 8:
        expected = np.rint(expected * (255 / (2**bits - 1)))
    picture = source(path).open()
    assert_allclose(picture.pixels, expected, atol=8 if codec == "jpeg" else 0)
    assert picture.depth == (max(bits, 8) if dtype in ("uint8", "uint16") else 0)
    assert picture.mask is None
    assert_boxes_match_the_whole(path)
    ordinary = (count, photometric) in ((1, "minisblack"), (3, "rgb"), (3, "ycbcr"))
    if ordinary and (dtype, bits) == ("uint8", 8) and codec in ("lzw", "deflate", "jpeg"):
        with Image.open(path) as image:
            assert_allclose(picture.pixels, np.atleast_3d(image), atol=1)


INSIDE = np.ones(SHAPE, bool)
INSIDE[:16, :20] = False


@pytest.mark.parametrize("codec", ["none", "deflate", "lerc"])
@pytest.mark.parametrize("interleave", ["pixel", "band"])
@pytest.mark.parametrize(
    ("dtype", "nodata"),
    [("uint8", 0), ("int16", -9999), ("float32", np.nan), ("float32", -3.4028234663852886e38)],
)
def test_nodata_in_a_sparse_file(tmp_path, codec, interleave, dtype, nodata):
    bands = waves(3, dtype)
    bands[:, ~INSIDE] = nodata
    tiles = {"tiled": True, "blockxsize": 16, "blockysize": 16, "sparse_ok": True}
    options = {"nodata": nodata, "compress": codec, "interleave": interleave, **tiles}
    pixels, mask, _ = source(write(tmp_path / "a.tif", bands, **options)).load()
    assert_array_equal(pixels, np.moveaxis(bands, 0, 2))
    assert_array_equal(mask, INSIDE)
    assert_boxes_match_the_whole(tmp_path / "a.tif")


def test_lerc_keeps_nan_and_alpha_in_its_masks(tmp_path):
    bands = waves(3, "float32")
    bands[1, ~INSIDE] = np.nan
    path = write(tmp_path / "a.tif", bands, compress="lerc")
    with rasterio.open(path) as file:  # an old libtiff stores NaN in one band as the least float
        assert_array_equal(source(path).load()[0], np.moveaxis(file.read(), 0, 2))
    bands = np.vstack([waves(3), INSIDE[None] * np.uint8(255)])
    path = write(tmp_path / "b.tif", bands, compress="lerc", alpha="yes", blockysize=16)
    pixels, mask, _ = source(path).load()
    assert_array_equal(mask, INSIDE)
    assert_array_equal(pixels[INSIDE], bands[:3, INSIDE].T)
    assert_boxes_match_the_whole(path)


@pytest.mark.parametrize("internal", [False, True])
@pytest.mark.parametrize("codec", ["none", "jpeg"])
def test_masks_beside_overviews(tmp_path, internal, codec):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=internal):
        path = write(tmp_path / "a.tif", waves(3), mask=INSIDE, compress=codec)
        with rasterio.open(path, "r+") as file:
            file.build_overviews([2])
    assert_array_equal(source(path).open().mask, INSIDE)
    assert_boxes_match_the_whole(path)


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5])
@pytest.mark.parametrize(("dtype", "bits"), [("uint8", 8), ("uint16", 12), ("int16", 16)])
def test_jpeg_2000(tmp_path, count, dtype, bits):
    bands = waves(count, dtype)
    options = {"quality": 100, "reversible": True, "nbits": bits}
    pixels, mask, depth = source(write(tmp_path / "a.jp2", bands, "JP2OpenJPEG", **options)).load()
    assert_array_equal(pixels, np.moveaxis(bands, 0, 2))
    assert (mask, depth) == (None, bits if dtype != "int16" else 0)
