"""Pictures of every kind of image."""

import io

import numpy as np
import pytest
from PIL import Image
from textures import as_bytes, disc, flawed, texture

import rrfd
from rrfd._io.sources import source
from rrfd._reports.detector import pooled_heat
from rrfd._reports.limits import THUMBNAIL
from rrfd._reports.pictures import thumbnail
from rrfd._scenes import walk

RAMP = np.tile(np.linspace(0, 1, 96), (64, 1))


def shown(image, **masking):
    picture = thumbnail(source(image, **masking))
    assert len(picture.content) <= THUMBNAIL.bytes
    return np.asarray(Image.open(io.BytesIO(picture.content)).convert("L")) / 255


@pytest.mark.parametrize(
    "image",
    [
        as_bytes(255 * RAMP),
        np.uint16(3000 + 900 * RAMP),
        np.int16(64000 * RAMP - 32000),
        np.float16(60000 * RAMP)[..., None].repeat(2, axis=2),
        1e-30 * RAMP,
        np.dstack([1e40 * RAMP] * 3),
        np.dstack([RAMP + band for band in range(7)]),
    ],
)
def test_any_depth_and_bands_keep_their_contrast(image):
    np.testing.assert_allclose(shown(image), RAMP, atol=0.03)


@pytest.mark.parametrize("outside", [np.nan, -9999.0])
def test_what_is_outside_does_not_set_the_contrast(outside):
    inside = np.indices(RAMP.shape)[0] < 32
    seen = shown(np.where(inside, RAMP, outside), nodata=outside)
    np.testing.assert_allclose(seen[:32], RAMP[:32], atol=0.03)
    assert seen[32:].min() > 0.8


def test_a_speck_on_an_even_ground_shows():
    image = np.full((64, 64), 0.002)
    image[8:10, 8:10] = 0.003
    assert shown(image)[8, 8] > 0.8


@pytest.mark.parametrize(
    ("shape", "expected"),
    [((8, 100_000), (8, 224)), ((60_000, 90), (224, 8)), ((9000, 18_000), (112, 224))],
)
def test_very_thin_and_very_large_images(shape, expected):
    seen = shown(np.broadcast_to(as_bytes(np.linspace(0, 255, shape[1])), shape))
    assert np.abs(np.subtract(seen.shape, expected)).max() <= 1
    assert seen[:, 0].mean() < 0.1 < 0.9 < seen[:, -1].mean()


def test_a_file_that_has_gone_has_no_picture(tmp_path):
    assert thumbnail(source(tmp_path / "gone.png")) is None


def test_a_shrunk_heat_map_keeps_each_blocks_highest_heat_across_tiles(monkeypatch):
    detector = rrfd.DefectDetector().fit([as_bytes(texture((128, 128), k)) for k in range(6)])
    monkeypatch.setattr(walk, "TILE_SIDE", 64)
    image = flawed(as_bytes(texture((150, 180), 9)), "pinhole")[0]
    mask = disc(image.shape)
    drawing = detector._drawing(lambda: detector._raster(image, mask))
    heat = detector.anomaly_map(image, mask=mask).filled(0)
    assert drawing.grid.tile_count() > 1
    expected = heat.reshape(15, 10, 18, 10).max(axis=(1, 3))
    np.testing.assert_array_equal(pooled_heat(drawing, (15, 18), 1), expected)
