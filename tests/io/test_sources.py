import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from rrfd._io.arrays import kernel_ready
from rrfd._io.raster import Raster
from rrfd._io.sources import source, sources
from rrfd._utils.errors import ImageError
from rrfd._utils.limits import MAX_SIDE

RGB = np.random.default_rng(0).integers(1, 100, (20, 24, 3), np.uint8)
GREY = RGB[..., 0].copy()


def region(rows=slice(2, 14), columns=slice(5, 15)):
    mask = np.zeros(GREY.shape, bool)
    mask[rows, columns] = True
    return mask


class Tensor:
    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        if self.array is None:
            raise TypeError("use .cpu() first")
        return self.array


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    ("given", "expected"),
    {
        **dict.fromkeys(["?", "u1"], "u1"),
        "u2": "u2",
        **dict.fromkeys(["i1", "i2", "f2", "f4"], "f4"),
        **dict.fromkeys(["u4", "u8", "i4", "i8", "f8", "g"], "f8"),
    }.items(),
)
def test_every_real_dtype_keeps_its_values(given, expected, order):
    image = (RGB.astype(int) - (0 if "u" in given else 50)).astype(order + given)
    picture = source(image).open()
    assert picture.pixels.dtype == np.dtype(expected)
    assert_array_equal(picture.pixels, image)
    assert (picture.mask, picture.name, picture.depth) == (None, "image", 0)


def test_any_layout_becomes_contiguous_and_aligned():
    unaligned = np.frombuffer(b"\0" + RGB.astype("f4").tobytes(), "f4", offset=1).reshape(RGB.shape)
    repeated = np.broadcast_to(RGB[:1], RGB.shape)
    for image in [np.asfortranarray(RGB), RGB[::-1, ::2, ::-1], repeated, unaligned]:
        pixels = kernel_ready(image)
        assert pixels.flags.c_contiguous
        assert pixels.flags.aligned
        assert_array_equal(pixels, image)


def test_a_native_dtype_that_spells_out_its_order_reaches_the_kernels():
    image = RGB.astype(">u2" if sys.byteorder == "little" else "<u2")
    image = image.byteswap().view(image.dtype.newbyteorder())
    assert memoryview(kernel_ready(image)).format == "H"


def test_ready_arrays_are_not_copied(tmp_path):
    np.save(tmp_path / "a.npy", RGB)
    for image in [RGB, GREY, np.load(tmp_path / "a.npy", mmap_mode="r")]:
        pixels = source(image).open().pixels
        assert np.shares_memory(pixels, image)
        assert_array_equal(pixels, np.atleast_3d(image))


def test_collections_of_every_kind():
    stack = np.stack([RGB, RGB[::-1]])
    boxed = np.empty(2, object)
    boxed[:] = list(stack)
    for images in [stack, tuple(stack), iter(stack), boxed, Tensor(stack), map(Tensor, stack)]:
        pictures = [item.open() for item in sources(images)]
        assert_array_equal([picture.pixels for picture in pictures], stack)
        assert [picture.name for picture in pictures] == ["images[0]", "images[1]"]


def test_pandas_containers(tmp_path):
    pd = pytest.importorskip("pandas")
    Image.fromarray(GREY).save(tmp_path / "a.png")
    paths = pd.Series([str(tmp_path / "a.png")], index=[7])
    frame = pd.DataFrame(GREY)
    for images in [
        paths,
        np.array(paths, str),
        pd.Series([GREY]),
        [frame],
        [frame.astype("Int64")],
    ]:
        (item,) = sources(images)
        assert_array_equal(item.open().pixels[..., 0], GREY)
    with pytest.raises(ValueError, match="pass its one column"):
        sources(paths.to_frame())
    with pytest.raises(ValueError, match=r"\[image\]"):
        sources(frame)


def test_xarray_containers():
    xr = pytest.importorskip("xarray")
    (item,) = sources(xr.DataArray(RGB[None]), masks=xr.DataArray(region()[None]))
    assert_array_equal(item.open().pixels, RGB[2:14, 5:15])


def test_sources_are_lazy_picklable_and_pass_through():
    stream = iter([RGB, "absent.png", Image.fromarray(GREY), GREY])
    lazy = sources(stream)
    items = [next(lazy) for _ in range(3)]
    assert next(stream) is GREY
    assert [item.size_hint for item in items] == [480, 0, 480]
    assert list(sources(items)) == items
    copies = pickle.loads(pickle.dumps(items))
    assert copies[1].name == "images[1] (absent.png)"
    assert_array_equal(copies[0].open().pixels, RGB)
    assert_array_equal(copies[2].open().pixels[..., 0], GREY)
    with pytest.raises(ValueError, match="already a Source"):
        source(items[0], region())


@pytest.mark.parametrize("image", [GREY, RGB, Tensor(RGB), "a.png", Image.fromarray(RGB)])
def test_one_image_is_not_a_collection(image):
    with pytest.raises(ValueError, match=r"put it in a list: \[image\]"):
        sources(image)


def test_a_folder_points_to_load_folder(tmp_path):
    with pytest.raises(ValueError, match="load_folder"):
        sources(tmp_path)


@pytest.mark.parametrize("images", [None, 3, {"a": RGB}, {"a.png"}])
def test_collections_must_be_ordered(images):
    with pytest.raises(TypeError, match="must be a list"):
        sources(images)


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros((5, 200)), "is 5 × 200 pixels; each side must be at least 8"),
        (np.zeros((5, 200, 3)), "is 5 × 200 pixels"),
        (np.zeros((3, 20, 24)), "channels first"),
        (np.zeros((3, 12, 12)), "channels first"),
        (np.zeros((20, 20, 17)), "17 channels"),
        (np.zeros((20, 20, 0)), "0 channels"),
        (np.zeros(20), r"\[image\]"),
        (np.zeros((2, 20, 20, 3)), "not inside a list"),
        (np.broadcast_to(0, (8, MAX_SIDE + 1)), "the limits are"),
        (np.broadcast_to(0, (MAX_SIDE, MAX_SIDE)), "the limits are"),
        (GREY.astype(complex), "complex128"),
        (GREY.astype(str), "real numbers"),
        (GREY.astype(str).astype(object), "real numbers"),
        (None, "NoneType"),
        ([[1, 2], [3]], "cannot be turned into"),
        (Tensor(None), r"use \.cpu"),
    ],
)
def test_bad_images_are_named(image, message):
    _, bad = sources([RGB, image])
    with pytest.raises(ImageError, match=rf"images\[1\] .*{message}"):
        bad.open()


def test_a_mask_crops_to_its_bounding_box():
    mask = region()
    assert source(RGB, mask).open().mask is None
    mask[6, 7] = False
    for given in [mask, np.asfortranarray(mask), mask.tolist(), Image.fromarray(mask)]:
        picture = source(RGB, given).open()
        assert_array_equal(picture.pixels, RGB[2:14, 5:15])
        assert_array_equal(picture.mask.view(np.uint8), mask[2:14, 5:15])
        assert picture.mask.flags.c_contiguous


def test_only_the_region_is_converted():
    huge = np.broadcast_to(np.int64(7), (3000, 3000, 16))  # 1 GB as float64
    mask = np.zeros((3000, 3000), bool)
    mask[100:110, 200:212] = True
    pixels = source(huge, mask, nodata=0).open().pixels
    assert pixels.base is None
    assert_array_equal(pixels, np.full((10, 12, 16), 7.0))


def test_all_kinds_of_mask_combine():
    image = np.ma.array(RGB.copy())
    image[3, 6, 1] = np.ma.masked
    image[4, 7] = 0
    image[5, 8, 0] = 0  # the other bands hold data, so it stays inside
    image[13] = 0
    expected = region(slice(2, 13))
    expected[3, 6] = expected[4, 7] = False
    (item,) = sources(image[None], [region()], nodata=0)
    assert_array_equal(item.open().mask, expected[2:13, 5:15])
    assert_array_equal(item.load()[1], expected)


@pytest.mark.parametrize(("nodata", "bands"), [(np.nan, 1), (np.float64(0.1), slice(None))])
def test_float_nodata(nodata, bands):
    image = RGB.astype(np.float32)
    image[3, 4, bands] = nodata
    assert np.argwhere(~source(image, nodata=nodata).open().mask).tolist() == [[3, 4]]


@pytest.mark.parametrize("dtype", ["u1", "f2"])
@pytest.mark.parametrize("nodata", [-9999, 1e30, np.nan])
def test_nodata_that_does_not_occur_masks_nothing(dtype, nodata):
    assert source(RGB.astype(dtype), nodata=nodata).open().mask is None


def test_nodata_is_one_number():
    with pytest.raises(TypeError, match="one number"):
        sources([RGB], nodata=(0, 0, 0))


@pytest.mark.parametrize("read", [lambda *both: source(*both).open(), Raster.open])
@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (region().astype(np.uint8), "must be a boolean array"),
        ("mask.png", "must be a boolean array"),
        (region().T, r"shape \(24, 20\)"),
        (region(slice(0)), "no pixel inside"),
        (region(slice(3)), "spans 3 × 10 pixels"),
    ],
)
def test_bad_masks(mask, message, read):
    with pytest.raises(ImageError, match=message):
        read(RGB, mask)


def test_each_image_needs_its_own_mask():
    items = sources(iter([RGB, RGB]), iter([None, region()]))
    assert [item.open().pixels.shape for item in items] == [(20, 24, 3), (12, 10, 3)]
    with pytest.raises(ValueError, match="2 images but 1 masks"):
        sources([RGB, RGB], [None])
    with pytest.raises(ValueError, match="1 masks but more images"):
        list(sources(iter([RGB, RGB]), [None]))
    with pytest.raises(ValueError, match="1 images but more masks"):
        list(sources([RGB], iter([None, None])))
    with pytest.raises(ValueError, match=r"\[mask\]"):
        sources([RGB], region())


def test_arrays_need_no_decoder():
    code = (
        "import sys, numpy; from rrfd._io.sources import source; source(numpy.eye(8)).open();"
        "print({'PIL', 'tifffile', 'imagecodecs'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
