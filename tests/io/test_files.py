import io
import multiprocessing
import os
import pickle
import struct
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from stores import assert_boxes_match_the_whole

import rrfd
from rrfd._io import files, tiff_files
from rrfd._io.raster import Raster
from rrfd._io.sources import source, sources
from rrfd._utils.errors import ImageError

pytestmark = pytest.mark.filterwarnings("error")

rng = np.random.default_rng(0)
RGB = rng.integers(1, 256, (20, 24, 3), np.uint8)
GREY = RGB[..., 0].copy()
DEEP = rng.integers(1, 700, (20, 24, 13), np.uint16)  # so dim that 8 bits would destroy it
VISIBLE = np.ones(GREY.shape, bool)
VISIBLE[5:9, 3:7] = False


@pytest.fixture
def path(tmp_path):
    return tmp_path / "photo é.jpg"  # whatever the format: the content decides


def check(image, twin, mask=None, depth=None):
    picture = source(image).open()
    assert_array_equal(picture.pixels, np.atleast_3d(twin), strict=True)
    assert_array_equal(picture.mask, mask)
    assert picture.depth == (depth or {"uint8": 8, "uint16": 16}.get(twin.dtype.name, 0))
    assert_boxes_match_the_whole(image)


def refused(image, message):
    with pytest.raises(ImageError, match=message) as error:
        source(image).open()
    if "declares" not in message:  # a scene's limits are wider
        with pytest.raises(ImageError, match=message):
            Raster.open(image).thinned(1)
    return str(error.value)


def with_alpha(pixels, visible):
    return np.dstack([pixels, (visible * np.iinfo(pixels.dtype).max).astype(pixels.dtype)])


def png(height, width, bits, colour_type, rows, **extra):
    header = struct.pack(">IIBBBBB", width, height, bits, colour_type, 0, 0, 0)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    chunks = {"IHDR": header, **extra, "IDAT": data, "IEND": b""}
    bodies = [kind.encode() + body for kind, body in chunks.items()]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))
        for body in bodies
    )


def exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags


def retag(path, **values):
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for tag, value in values.items():
            tiff.pages[0].tags[tag].overwrite(value)


@pytest.mark.parametrize("twin", [GREY, RGB], ids=["grey", "rgb"])
@pytest.mark.parametrize("kind", ["PNG", "BMP", "TIFF", "PPM", "TGA", "JPEG2000", "PCX", "SGI"])
def test_ordinary_files(path, kind, twin):
    Image.fromarray(twin).save(path, kind)
    check(path, twin)
    check(Image.fromarray(twin), twin)


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
def test_jpeg_data_matches_pillow(path, kind, mode):
    Image.fromarray(RGB).convert(mode).save(path, kind, compression="jpeg")
    with Image.open(path) as image:
        twin = np.atleast_3d(image.convert("L" if mode == "L" else "RGB"))
    assert_allclose(source(path).open().pixels, twin, atol=1)


@pytest.mark.parametrize(
    ("kind", "twin"), [("PNG", GREY), ("PNG", RGB), ("TIFF", GREY), ("TIFF", RGB), ("WEBP", RGB)]
)
def test_alpha(path, kind, twin):
    for visible, mask in [(VISIBLE, VISIBLE), (np.ones_like(VISIBLE), None)]:
        Image.fromarray(with_alpha(twin, visible)).save(path, kind, lossless=True, exact=True)
        check(path, twin, mask)


def test_half_transparent_pixels_are_inside_and_masks_add_to_alpha():
    image = Image.fromarray(np.dstack([RGB, VISIBLE.astype(np.uint8)]))
    check(image, RGB, VISIBLE)
    assert_array_equal(source(image, VISIBLE[::-1]).open().mask, VISIBLE & VISIBLE[::-1])


@pytest.mark.parametrize("twin", [DEEP[..., 0], DEEP[..., :3]], ids=["grey", "rgb"])
@pytest.mark.parametrize(
    "encode",
    [imagecodecs.png_encode, lambda a: imagecodecs.jpeg2k_encode(a, reversible=True)],
    ids=["png", "jp2"],
)
def test_16_bits(path, encode, twin):
    path.write_bytes(encode(twin.copy()))
    check(path, twin)


@pytest.mark.parametrize("bands", [1, 3])
def test_16_bit_png_with_alpha(path, bands):
    path.write_bytes(imagecodecs.png_encode(with_alpha(DEEP[..., :bands], VISIBLE)))
    check(path, DEEP[..., :bands], VISIBLE)


@pytest.mark.parametrize("twin", [GREY[..., None], RGB, DEEP[..., :1], DEEP[..., :3]])
def test_png_colour_key(path, twin):
    twin = twin.copy()
    key = np.array([0, 5, 6][: twin.shape[2]], ">u2")
    twin[~VISIBLE] = key
    rows = twin.astype(twin.dtype.newbyteorder(">"))
    path.write_bytes(png(20, 24, 8 * twin.itemsize, len(key) - 1, rows, tRNS=key.tobytes()))
    check(path, twin, VISIBLE)


def test_4_bit_png_with_a_colour_key(path):
    levels = np.where(VISIBLE, GREY % 8, np.uint8(9))
    path.write_bytes(png(20, 24, 4, 0, levels[:, ::2] << 4 | levels[:, 1::2], tRNS=b"\0\x09"))
    check(path, levels * 17, VISIBLE)


@pytest.mark.parametrize("white", [1023, 65535])
@pytest.mark.parametrize(("magic", "bands"), [("P5", 1), ("P6", 3), ("P2", 1), ("P3", 3)])
def test_16_bit_ppm(path, magic, bands, white):
    twin = DEEP[..., :bands]
    text = " ".join(map(str, twin.flat)).encode()
    data = text if magic in ("P2", "P3") else twin.astype(">u2").tobytes()
    path.write_bytes(f"{magic}\n# a scanner\n24 20\n{white}\n".encode() + data)
    check(path, twin, depth=white.bit_length())


def test_a_ppm_whose_white_is_no_power_of_two_is_stretched_to_one(path):
    path.write_bytes(b"P5 24 20 700 " + DEEP[..., 0].astype(">u2").tobytes())
    picture = source(path).open()
    assert picture.depth == 10
    assert_allclose(picture.pixels, DEEP[..., :1] / 700 * 1023, rtol=1e-6)


@pytest.mark.parametrize("kind", ["PNG", "GIF", "BMP", "TIFF"])
@pytest.mark.parametrize("grey", [False, True])
def test_palette(path, kind, grey):
    table = RGB[0, :, :1].repeat(3, axis=1) if grey else RGB[0]
    image = Image.fromarray(GREY % 24)
    image.putpalette(table.tobytes() + b"\xff\0\0")  # an unused colour does not count
    image.save(path, kind)
    twin = table[GREY % 24, : 1 if grey else 3]
    check(path, twin)
    check(image, twin)


@pytest.mark.parametrize("kind", ["PNG", "GIF"])
def test_palette_with_transparency(path, kind):
    indices = np.where(VISIBLE, GREY % 23, np.uint8(23))
    image = Image.fromarray(indices)
    image.putpalette(RGB[0].tobytes())
    image.save(path, kind, transparency=23)
    check(path, RGB[0][indices], VISIBLE)


@pytest.mark.parametrize(
    ("kind", "compression"),
    [("PNG", None), ("BMP", None), ("PPM", None), ("TIFF", None), ("TIFF", "group4")],
)
def test_one_bit(path, kind, compression):
    Image.fromarray(GREY > 128).save(path, kind, compression=compression)
    check(path, (GREY > 128) * np.uint8(255))


@pytest.mark.parametrize("mode", ["CMYK", "YCbCr", "LAB"])
def test_other_colour_spaces(path, mode):
    image = Image.fromarray(RGB).convert(mode)
    if mode == "CMYK":
        image = Image.merge(mode, [*image.split()[:3], Image.fromarray(GREY[::-1])])
    image.save(path, "TIFF", compression="tiff_lzw")
    twin = np.asarray(image.convert("RGB"))
    check(image, twin)
    assert_allclose(source(path).open().pixels, twin, atol=1 if mode == "YCbCr" else 0)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(path, orientation):
    stored = Image.fromarray(with_alpha(RGB, VISIBLE))
    stored.info["exif"] = exif(orientation).tobytes()
    shown = np.asarray(ImageOps.exif_transpose(stored))
    twin, mask = shown[..., :3], shown[..., 3] > 0
    check(stored, twin, mask)
    for kind in ["PNG", "TIFF"]:
        stored.save(path, kind, exif=exif(orientation), compression="tiff_lzw")
        check(path, twin, mask)
        with Image.open(path) as image:
            image.load()
            check(image, twin, mask)
    rows = RGB.astype(">u2")
    path.write_bytes(png(20, 24, 16, 2, rows, eXIf=exif(orientation).tobytes()[6:]))
    check(path, twin.astype(np.uint16))


def test_a_phone_photograph_is_one_upright_picture(path):
    preview = Image.fromarray(RGB[:8, :8])
    Image.fromarray(RGB).save(path, "MPO", save_all=True, append_images=[preview], exif=exif(6))
    with Image.open(path) as image:
        twin = np.rot90(np.asarray(image), -1)
        check(image, twin)
    check(path, twin)


def test_broken_exif_is_ignored(path):
    Image.fromarray(RGB).save(path, "PNG", exif=b"Exif\0\0nonsense")
    check(path, RGB)


@pytest.mark.parametrize("bands", [3, 4, 13])
@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("u2", {"byteorder": ">"}),
        ("u2", {"compression": "lzw", "predictor": True, "rowsperstrip": 7}),
        ("f4", {"compression": "zlib", "tile": (16, 16)}),
        ("f8", {"bigtiff": True}),
    ],
)
def test_tiff_layouts(path, bands, planar, dtype, options):
    twin = DEEP[..., :bands].astype(dtype)
    tifffile.imwrite(
        path,
        np.moveaxis(twin, 2, 0) if planar else twin,
        photometric="rgb" if bands == 3 else "minisblack",
        planarconfig="separate" if planar else "contig",
        **options,
    )
    check(path, twin)


def test_signed_tiff(path):
    tifffile.imwrite(path, GREY.astype(np.int16) - 99)
    check(path, GREY.astype(np.float32) - 99)


def test_ycbcr_jpeg_tiff(path):
    flat = np.full((32, 32, 3), (200, 90, 30), np.uint8)
    tifffile.imwrite(path, flat, compression="jpeg")
    assert_allclose(source(path).open().pixels, flat, atol=2)


@pytest.mark.parametrize("twin", [GREY, DEEP[..., 0], (GREY > 128) * np.uint8(255)])
def test_min_is_white_tiff(path, twin):
    tifffile.imwrite(path, twin == 0 if twin.min() == 0 else ~twin, photometric="miniswhite")
    check(path, twin)


def test_16_bit_cmyk_tiff(path):
    inks = np.dstack([~DEEP[..., :3], np.zeros_like(DEEP[..., 0])])
    tifffile.imwrite(path, inks, photometric="separated")
    check(path, DEEP[..., :3])


def test_a_graded_tiff_alpha_is_ambiguous(path):
    tifffile.imwrite(path, DEEP[..., :4], photometric="rgb")
    refused(path, r"ambiguous: band 4 .*tifffile\.imread")
    Image.fromarray(np.dstack([RGB, GREY])).save(path, "TIFF")
    with Image.open(path) as image:
        image.load()
        refused(image, "ambiguous: band 4")
    tifffile.imwrite(path, DEEP[..., :4], photometric="rgb", extrasamples=["unspecified"])
    check(path, DEEP[..., :4])


@pytest.mark.parametrize("order", [1, -1])
def test_tiff_overviews_are_not_pages(path, order):
    with tifffile.TiffWriter(path) as tiff:
        for pixels, reduced in [(RGB, 0), (RGB[::2, ::2], 1)][::order]:
            tiff.write(pixels, subfiletype=reduced)
    check(path, RGB)


@pytest.mark.parametrize("kind", ["TIFF", "GIF", "PNG", "WEBP"])
def test_several_frames_are_ambiguous(path, kind):
    first, second = Image.fromarray(GREY), Image.fromarray(~GREY)
    first.save(path, kind, save_all=True, append_images=[second], lossless=True)
    refused(path, "several pages or frames")
    with Image.open(path) as image:
        image.seek(1)
        refused(image, r"frame\.copy\(\)")
        assert_array_equal(source(image.copy()).open().pixels[..., 0], ~GREY)


@pytest.mark.parametrize("imagej", [False, True])
def test_a_stack_behind_one_tiff_page_is_ambiguous(path, imagej):
    tifffile.imwrite(path, np.stack([GREY, GREY]), imagej=imagej, truncate=True)
    refused(path, "several pages")


def test_npy_and_large_tiff_files_are_mapped(path, monkeypatch):
    with path.open("wb") as file:
        np.save(file, DEEP)
    assert_array_equal(source(path).open().pixels, DEEP)
    assert source(path).open().depth == 0
    assert not source(path).load()[0].flags.writeable
    monkeypatch.setattr(tiff_files, "_MAP_BYTES", 0)
    tiff = path.with_name("large.tif")
    tifffile.imwrite(tiff, RGB)
    check(tiff, RGB)
    assert not source(tiff).load()[0].flags.writeable


def test_npy_files_are_never_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", GREY.astype(object))
    refused(tmp_path / "a.npy", "objects")


def test_a_freshly_opened_pillow_image_keeps_its_depth_and_outlives_its_file_object(path):
    path.write_bytes(imagecodecs.png_encode(DEEP[..., :3].copy()))
    for origin in [path, io.BytesIO(path.read_bytes())]:
        with Image.open(origin) as image:
            item = source(image)
        check(pickle.loads(pickle.dumps(item)), DEEP[..., :3])


@pytest.mark.parametrize("kind", ["PNG", "GIF", "TIFF"])
def test_changes_to_a_pillow_image_count(path, kind):
    Image.fromarray(GREY).save(path, kind, optimize=False)
    with Image.open(path) as image:
        image.paste(0, (3, 5, 7, 9))
        check(image, GREY * VISIBLE)
    check(image, GREY * VISIBLE)
    check(pickle.loads(pickle.dumps(image)), GREY * VISIBLE)


def test_one_lazy_pillow_image_on_several_threads(path):
    Image.fromarray(RGB).save(path, "DIB")
    with Image.open(path) as image, ThreadPoolExecutor(2) as pool:
        pixels = list(pool.map(lambda item: item.open().pixels, sources([image] * 8)))
    assert_array_equal(pixels, [RGB] * 8)


@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.9])
@pytest.mark.parametrize("kind", ["PNG", "JPEG", "BMP", "GIF", "WEBP", "PPM", "TIFF"])
def test_truncated_files_are_named(path, kind, kept):
    Image.fromarray(RGB).save(path, kind)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    assert refused(path, "damaged|empty").startswith(f"image ({path})")


@pytest.mark.parametrize("compression", ["lzw", "zlib", "jpeg"])
def test_truncated_compressed_tiff(path, compression):
    tifffile.imwrite(path, RGB, compression=compression)
    path.write_bytes(path.read_bytes()[:-20])
    refused(path, "cut short")


def test_tiff_with_missing_strips(path):
    tifffile.imwrite(path, RGB, compression="zlib", rowsperstrip=10, metadata=None)
    retag(path, ImageLength=40)
    refused(path, "data is missing")


def test_paths_that_are_not_images(path):
    refused(path, "cannot be opened: No such file")
    refused(path.parent, "load_folder|Permission denied")
    path.write_text("<html>404</html>")
    assert "damaged" not in refused(path, "not an image in a known format")


@pytest.mark.skipif(os.name == "nt", reason="needs named pipes")
def test_a_named_pipe_is_refused_unopened(path):
    os.mkfifo(path)
    refused(path, "is a pipe")
    with pytest.raises(ImageError, match="is a pipe"):
        rrfd.describe(iter(rrfd.datasets.list_images(path.parent)))
    with pytest.raises(rrfd.FormatError, match="not a regular file"):
        rrfd.load(path)


@pytest.mark.skipif(os.name == "nt", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_does_not_wait_for_its_parents_reading():
    child = multiprocessing.get_context("fork").Process(
        target=check, args=(Image.fromarray(RGB), RGB), daemon=True
    )
    with files._pillow_lock:
        child.start()
    child.join(30)
    assert child.exitcode == 0


def test_a_pillow_image_is_not_read_by_its_name(path):
    Image.fromarray(RGB).save(path, "PNG")
    with Image.open(path) as closed:
        pass
    with Image.open(path) as image:
        image.filename = str(path.with_name("other.png"))
        Image.fromarray(~RGB).save(image.filename)
        check(image, RGB)
    refused(closed, "closed before its pixels were read")


@pytest.mark.parametrize(
    ("container", "bands"), [("jp2", 1), ("jp2", 3), ("jp2", 6), ("j2k", 1), ("j2k", 2), ("j2k", 4)]
)
@pytest.mark.parametrize("bits", [10, 12, 16])
def test_jpeg_2000_keeps_its_bands_and_depth(path, container, bands, bits):
    twin = DEEP[..., :bands].copy()
    options = {"reversible": True, "bitspersample": bits, "codecformat": container}
    path.write_bytes(imagecodecs.jpeg2k_encode(twin, **options))
    check(path, twin, depth=bits)


def test_signed_jpeg_2000(path):
    twin = DEEP[..., 0].astype(np.int16) - 300
    path.write_bytes(imagecodecs.jpeg2k_encode(twin, reversible=True))
    check(path, twin.astype(np.float32))


@pytest.mark.parametrize("twin", [GREY, RGB], ids=["grey", "rgb"])
def test_jpeg_2000_alpha_is_just_on_or_off(path, twin):
    for bare in (False, True):
        Image.fromarray(with_alpha(twin, VISIBLE)).save(path, "JPEG2000", no_jp2=bare)
        check(path, twin, VISIBLE)
    Image.fromarray(np.dstack([twin, GREY])).save(path, "JPEG2000")
    refused(path, "ambiguous: band")
    empty_band = np.dstack([twin, 0 * GREY])
    Image.fromarray(empty_band).save(path, "JPEG2000", no_jp2=True)
    check(path, empty_band)


def test_cmyk_jpeg_2000(path):
    Image.fromarray(RGB).convert("CMYK").save(path, "JPEG2000")
    check(path, RGB)


@pytest.mark.parametrize("bands", [1, 3])
def test_jpegs_that_pillow_refuses(path, bands):
    twin = DEEP[..., :bands].copy()
    path.write_bytes(imagecodecs.jpegls_encode(twin))
    check(path, twin)
    data = imagecodecs.ljpeg_encode(DEEP[..., 0].copy(), bitspersample=12)
    tags = exif(3).tobytes()
    path.write_bytes(data[:2] + b"\xff\xe1" + struct.pack(">H", len(tags) + 2) + tags + data[2:])
    check(path, DEEP[::-1, ::-1, 0], depth=12)
    path.write_bytes(data[:-50])
    refused(path, "cut short")


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_deep_files_have_the_brightness_of_their_8_bit_twins(tmp_path, bits):
    def write(name, pixels, white):
        data = np.rint(pixels * (white / 255)).astype(">u2" if white > 255 else "u1")
        (tmp_path / name).write_bytes(b"P5 24 20 %d " % white + data.tobytes())
        return tmp_path / name

    deep = [write(f"deep{gain}", GREY // gain, 2**bits - 1) for gain in (1, 2, 4)]
    plain = [write(f"plain{gain}", GREY // gain, 255) for gain in (1, 2, 4)]
    for known, queries in [(deep, plain), (plain, deep)]:
        rrfd.save(rrfd.TextureIndex(illumination="none").fit(known), tmp_path / "index")
        nearest = rrfd.load(tmp_path / "index").kneighbors(queries, 1)[1]
        assert nearest.ravel().tolist() == [0, 1, 2]


def test_a_metamorph_stack_is_ambiguous(path):
    planes = (33629, 5, 2, (1, 1, 1, 1), False)
    tifffile.imwrite(path, GREY, extratags=[planes], metadata=None)
    refused(path, "several pages")


@pytest.mark.parametrize("first_is_thumbnail", [False, True])
def test_tiff_pages_below_another(path, first_is_thumbnail):
    with tifffile.TiffWriter(path) as tiff:
        if first_is_thumbnail:
            tiff.write(RGB[::2, ::2], subfiletype=1, subifds=2, metadata=None)
            tiff.write(RGB, metadata=None)
        else:
            tiff.write(RGB, subifds=2, metadata=None)
            tiff.write(RGB[::2, ::2], metadata=None)
        tiff.write(VISIBLE, subfiletype=4, photometric="mask", metadata=None)
    check(path, RGB, VISIBLE)


def test_an_overview_that_was_saved_alone(path):
    tifffile.imwrite(path, RGB, subfiletype=1)
    check(path, RGB)


@pytest.mark.parametrize("compression", ["zlib", "zstd", "lzma", "packbits", "lzw"])
@pytest.mark.parametrize("rows", [12, 24])
def test_a_last_strip_that_is_padded(path, compression, rows):
    tall = np.vstack([RGB, RGB[:4]])
    tifffile.imwrite(path, tall, compression=compression, rowsperstrip=rows, metadata=None)
    retag(path, ImageLength=20)
    check(path, RGB)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    ("mode", "compression"), [("1", "group3"), ("1", "group4"), ("YCbCr", "raw"), ("LAB", "raw")]
)
def test_tiffs_that_libtiff_renders_are_upright(path, mode, compression, orientation):
    image = Image.fromarray(RGB).convert(mode)
    image.save(path, "TIFF", compression=compression, tiffinfo={274: orientation})
    shown = image.convert("L" if mode == "1" else "RGB")
    shown.info["exif"] = exif(orientation).tobytes()
    twin = np.atleast_3d(ImageOps.exif_transpose(shown))
    assert_allclose(source(path).open().pixels, twin, atol=1)
    assert_boxes_match_the_whole(path)


@pytest.mark.parametrize("photometric", ["rgb", "ycbcr", "minisblack"])
def test_planar_jpeg_tiff(path, photometric):
    flat = Image.new("RGB", (32, 32), (200, 90, 30))
    planes = np.stack(flat.convert("YCbCr" if photometric == "ycbcr" else "RGB").split())
    options = {"planarconfig": "separate", "compression": "jpeg", "subsampling": (1, 1)}
    tifffile.imwrite(path, planes, photometric=photometric, **options)
    assert_allclose(source(path).open().pixels, flat, atol=3)
    assert_boxes_match_the_whole(path)


@pytest.mark.parametrize(
    "tags", [{"Compression": 34661}, {"PhotometricInterpretation": 32803}, {"BitsPerSample": 99}]
)
def test_an_unsupported_tiff_is_not_called_damaged(path, tags):
    tifffile.imwrite(path, GREY, metadata=None)
    retag(path, **tags)
    assert "damaged" not in refused(path, "not supported")


def nodata_tag(text):
    return [(42113, "s", 0, text, True)]


@pytest.mark.parametrize(
    ("dtype", "text", "fill", "one_band_spoils"),
    [
        ("f4", "-9999", -9999, True),
        ("f4", "nan", np.nan, True),
        ("f4", "-3.40282e+38", np.finfo("f4").min, True),
        ("i2", "-32768.0", -32768, True),
        ("u2", "65535", 65535, True),
        ("u2", "0", 0, False),
        ("u1", "255", 255, False),
    ],
)
def test_the_nodata_tag(path, dtype, text, fill, one_band_spoils):
    pixels, inside = (RGB // 2 + 1).astype(dtype), VISIBLE.copy()
    pixels[~VISIBLE] = pixels[12, 12, 1] = fill
    inside[12, 12] = not one_band_spoils
    tifffile.imwrite(path, pixels, photometric="rgb", extratags=nodata_tag(text))
    assert_array_equal(source(path).open().mask, inside)
    assert_array_equal(source(path).load()[1], inside)
    assert_boxes_match_the_whole(path)


def test_the_nodata_tag_of_a_loaded_pillow_image(path):
    tifffile.imwrite(path, GREY * VISIBLE, extratags=nodata_tag("0"))
    with Image.open(path) as image:
        image.load()
        travelled = pickle.loads(pickle.dumps(source(image).with_absolute_path()))
        for item in [image, next(sources(iter([image]))), travelled]:
            check(item, GREY * VISIBLE, VISIBLE)


@pytest.mark.parametrize("side", [13_000, 30_000, 60_000])
@pytest.mark.parametrize("kind", ["png", "jpeg", "ppm", "tiff", "tile", "npy"])
def test_a_small_file_that_declares_a_huge_image_is_refused_unallocated(path, kind, side):
    if kind == "png":
        path.write_bytes(png(side, side, 8, 2, RGB))
    elif kind == "jpeg":
        Image.fromarray(RGB).save(path, "JPEG")
        size = struct.pack(">HH", 20, 24)
        path.write_bytes(path.read_bytes().replace(size, struct.pack(">HH", side, side), 1))
    elif kind == "ppm":
        path.write_bytes(b"P6 %d %d 255 " % (side, side))
    elif kind == "npy":
        with path.open("wb") as file:
            header = {"descr": "<f8", "fortran_order": False, "shape": (side, side)}
            np.lib.format.write_array_header_1_0(file, header)
    else:
        tifffile.imwrite(path, RGB, compression="zlib", tile=(32, 32), metadata=None)
        prefix = "Image" if kind == "tiff" else "Tile"
        retag(path, **{f"{prefix}Length": side, f"{prefix}Width": side})
    tracemalloc.start()
    try:
        refused(path, "file size" if kind == "npy" else "declares|the limits are")
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "BMP", "PPM"])
def test_pillows_own_size_limit_is_neither_used_nor_changed(path, kind, monkeypatch):
    twin = np.full((20, 24), 128, np.uint8)
    Image.fromarray(twin).save(path, kind)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    check(path, twin)
    assert Image.MAX_IMAGE_PIXELS == 10


@pytest.mark.parametrize("subsampling", [0, 2])
def test_a_jpeg_past_pillows_limit_is_read_as_any_other(path, subsampling, monkeypatch):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(RGB).save(path, "JPEG", exif=exif, subsampling=subsampling)
    expected = source(path).open().pixels
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    check(path, expected)
