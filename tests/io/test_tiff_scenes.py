"""TIFFs that are read a box at a time: slides, pyramids, channels in pages, and stacks."""

import os

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image
from stores import assert_boxes_match_the_whole

import rrfd
from rrfd._io import tiff_segments
from rrfd._io.raster import Raster
from rrfd._io.sources import source
from rrfd._io.tiff_scenes import tiff_slices

pytestmark = pytest.mark.filterwarnings("error")

rng = np.random.default_rng(0)
RGB = rng.integers(1, 256, (70, 90, 3), np.uint8)
VOLUME = rng.integers(1, 999, (5, 2, 20, 24), np.uint16)
TILED = {"tile": (16, 16), "compression": "zlib"}
ALL = np.s_[:, :]


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "scene.tif")


@pytest.fixture
def decoded(monkeypatch):
    """The number of each tile or strip that is decoded."""
    numbers, real = [], tiff_segments.corrected

    def corrected(page):
        page = real(page)
        decode = page.decode
        page.decode = lambda data, index, **k: numbers.append(index) or decode(data, index, **k)
        return page

    monkeypatch.setattr(tiff_segments, "corrected", corrected)
    return numbers


def check(path, twin):
    assert_array_equal(source(path).load()[0], twin)
    assert_boxes_match_the_whole(path)


def test_only_the_tiles_of_a_box_are_decoded(path, decoded):
    tifffile.imwrite(path, RGB, **TILED)
    raster = Raster.open(path)
    assert raster.inside(np.s_[0:70, 0:90]) is None
    assert decoded == []
    assert_array_equal(raster.read(np.s_[20:40, 30:33]).pixels, RGB[20:40, 30:33])
    assert decoded == [7, 8, 13, 14]


def test_strips_are_decoded_once_for_a_row_of_boxes(path, decoded, monkeypatch):
    monkeypatch.setattr(tiff_segments, "_SPARE_BYTES", 0)
    tifffile.imwrite(path, RGB, rowsperstrip=10, compression="lzw")
    raster = Raster.open(path)
    for rows in (slice(0, 25), slice(20, 45), slice(0, 5)):
        for start in range(0, 90, 30):
            raster.read((rows, slice(start, start + 30)))
    assert decoded == [0, 1, 2, 3, 4, 0]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("layout", [TILED, {"byteorder": ">"}])
def test_boxes_are_upright(path, orientation, layout):
    pixels = (RGB // 16).astype(np.int16)
    tags = [(274, "H", 1, orientation), (42113, "s", 0, "3")]
    tifffile.imwrite(path, pixels, photometric="rgb", extratags=tags, **layout)
    assert_boxes_match_the_whole(path)


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs Linux")
@pytest.mark.parametrize("layout", [TILED, {}])
def test_no_file_stays_open(path, layout):
    tifffile.imwrite(path, RGB, **layout)
    before = len(os.listdir("/proc/self/fd"))
    raster = Raster.open(path)
    picture = raster.read(np.s_[0:70, 0:90])
    assert len(os.listdir("/proc/self/fd")) == before
    assert_array_equal(picture.pixels, RGB)


def test_a_file_that_is_replaced_is_not_mixed_with_the_old(path):
    tifffile.imwrite(path, RGB, **TILED)
    raster = Raster.open(path)
    tifffile.imwrite(path, RGB // 2, **TILED)
    with pytest.raises(rrfd.ImageError, match="changed while"):
        raster.stored(ALL)


def test_a_damaged_tile_names_its_file(path):
    tifffile.imwrite(path, RGB, **TILED)
    with open(path, "r+b") as file:
        file.seek(-30, os.SEEK_END)
        file.write(bytes(30))
    with pytest.raises(rrfd.ImageError, match=r"scene.tif\) cannot be decoded"):
        Raster.open(path).stored(ALL)


def write_sparse(path, side, tile):
    tiles = (b"" if k else b"\0" for k in range((-(-side // tile)) ** 2))
    options = {"tile": (tile, tile), "compression": "zlib", "dtype": "u1"}
    tifffile.imwrite(path, tiles, shape=(side, side), **options)


def test_a_scene_has_wider_limits_than_a_whole_image(path):
    write_sparse(path, 200_000, 4096)
    assert not Raster.open(path).stored(np.s_[-9:, -9:])[0].any()
    for whole in (lambda: rrfd.describe([path]), lambda: rrfd.radon(path, [0])):
        with pytest.raises(rrfd.ImageError, match="131,072 a side"):
            whole()
    with pytest.raises(ValueError, match="give out"):
        rrfd.segment(path, 2)
    write_sparse(path, 300_000, 4096)
    with pytest.raises(rrfd.ImageError, match="68,719,476,736 in all"):
        Raster.open(path)
    write_sparse(path, 30_000, 20_000)  # one tile is a bomb
    with pytest.raises(rrfd.ImageError, match="declares"):
        Raster.open(path)


def test_an_aperio_slide(tmp_path):
    (tmp_path / "tumour").mkdir()
    with tifffile.TiffWriter(path := tmp_path / "tumour" / "a.svs") as tiff:
        options = {"description": "Aperio Image Library v11", "metadata": None}
        tiff.write(RGB, **TILED, **options)
        tiff.write(RGB[::3, ::3], **options)
        tiff.write(RGB[::4, ::4], **TILED, **options)
        tiff.write(RGB[:20], subfiletype=9, **options)
    check(path, RGB)
    assert rrfd.datasets.list_images(tmp_path) == [str(path)]


def test_a_pyramid_whose_levels_are_not_tagged(path):
    for smaller in (RGB[::4, ::4], RGB[:35, :30]):
        with tifffile.TiffWriter(path) as tiff:
            for level in (RGB, RGB[::2, ::2], smaller):
                tiff.write(level, **TILED, metadata=None)
        if len(smaller) < 35:
            check(path, RGB)
    with pytest.raises(rrfd.ImageError, match="several pages"):
        Raster.open(path)


@pytest.mark.parametrize("beside", [None, "label", "second well"])
def test_ome_channels_in_pages(path, beside):
    planes = np.moveaxis(RGB, 2, 0)
    with tifffile.TiffWriter(path, ome=True) as tiff:
        options = {"photometric": "minisblack", **TILED}
        tiff.write(planes, subifds=1, metadata={"axes": "CYX"}, **options)
        tiff.write(planes[:, ::2, ::2], subfiletype=1, **options)
        if beside:
            tiff.write(RGB[:20], metadata={"Name": beside})
    if beside == "second well":
        with pytest.raises(rrfd.ImageError, match="several pages"):
            Raster.open(path)
    else:
        check(path, RGB)


@pytest.mark.parametrize(
    ("axes", "options"),
    [
        *(("ZYX", kind) for kind in ({}, TILED, {"truncate": True}, {"ome": True})),
        *((axes, {"imagej": True}) for axes in ("ZYX", "CYX", "ZCYX")),
        *((axes, {"imagej": True, "truncate": True}) for axes in ("ZYX", "ZCYX")),
        *((axes, {"ome": True}) for axes in ("ZCYX", "CZYX")),
    ],
)
def test_the_slices_of_a_stack(path, axes, options):
    volume = VOLUME if len(axes) == 4 else VOLUME[:, :1]
    stored = volume.swapaxes(0, 1) if axes == "CZYX" else volume.squeeze()
    tifffile.imwrite(path, stored, photometric="minisblack", metadata={"axes": axes}, **options)
    count, scenes = tiff_slices(path, "stack")
    assert count == 5
    slices = [Raster.open(scene).stored(ALL)[0] for scene in scenes()]
    assert_array_equal(slices, np.moveaxis(volume, 1, 3))
    with pytest.raises(rrfd.ImageError, match="--stack"):
        Raster.open(path)


def test_slices_must_be_alike(path):
    for page in (RGB, RGB, RGB[:30]):
        tifffile.imwrite(path, page, append=True)
    with pytest.raises(rrfd.ImageError, match=r"Slice 3 of stack has shape \(30, 90, 3\)"):
        tiff_slices(path, "stack")


@pytest.mark.parametrize("kind", ["png", "tiff"])
@pytest.mark.parametrize("opened", [False, True])
def test_a_label_image_gives_its_indices(path, kind, opened):
    labels = RGB[..., 0] % 4
    image = Image.fromarray(labels)
    image.putpalette(RGB[0, :4].tobytes())
    image.save(path, kind, transparency=2, tiffinfo={42113: "2"})
    with Image.open(path) as image:
        image.load()
        pixels, inside = Raster.open(image if opened else path, indices=True).stored(ALL)
    assert_array_equal(pixels[..., 0], labels)
    assert_array_equal(inside, labels != 2)


def test_labels_may_be_a_single_pixel_of_one_bit(path):
    labels = np.zeros((20, 24), bool)
    labels[3, 4] = True
    tifffile.imwrite(path, labels, extratags=[(42113, "s", 0, "0")])
    pixels, inside = Raster.open(path, indices=True).stored(ALL)
    assert pixels[inside].tolist() == [[1]]
