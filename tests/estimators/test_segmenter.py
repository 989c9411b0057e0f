import pickle

import dask.array as da
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image
from scipy.ndimage import binary_dilation
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from textures import as_bytes, disc, mosaic, strokes, texture

import rrfd
from rrfd._scenes import pixel_features

IMAGE, TRUTH = mosaic()
TRUTH = TRUTH + 1
STROKES = strokes(TRUTH, 4)


@pytest.fixture(scope="module")
def model():
    return rrfd.Segmenter().fit([IMAGE], [STROKES])


def agreement(first, second):
    return np.mean(first == second)


@pytest.mark.parametrize(
    ("labels", "least"),
    [(STROKES, 0.9), (strokes(TRUTH, 1), 0.8), (strokes(TRUTH, 12, 0), 0.85), (TRUTH, 0.95)],
    ids=["strokes", "one stroke", "single pixels", "full mask"],
)
def test_learns_from_any_labels(instruction_set, labels, least):
    fitted = rrfd.Segmenter().fit(IMAGE, labels)
    assert agreement(fitted.predict_map(mosaic(seed=7)[0]), TRUTH) > least


def test_one_stroke_a_class_gives_no_score():
    assert np.isnan(rrfd.Segmenter().fit(IMAGE, strokes(TRUTH, 1)).held_out_score_)


def test_the_score_is_of_whole_strokes(model):
    assert model.held_out_score_ > 0.7
    # Held-out pixels would be right here, as each stroke can be learnt by heart.
    numbers = np.random.default_rng(0).integers(1, 4, (8, 8))
    meaningless = np.kron(numbers, np.pad(np.ones((4, 16), int), ((30, 30), (24, 24))))
    assert rrfd.Segmenter().fit(texture((512, 512), 0, 3), meaningless).held_out_score_ < 0.35


def test_texture_is_left_out_where_the_bands_suffice():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=(24, 24)).repeat(8, 0).repeat(8, 1)
    image = rng.normal(size=(3, 5))[truth] + rng.normal(0, 0.05, (*truth.shape, 5))
    image += 3 * texture(truth.shape, 0, 2)[..., None] / 30
    labels = np.zeros_like(truth)
    labels[::32][:, ::32] = truth[::32, ::32] + 1
    labels = np.roll(labels, (4, 4), (0, 1))
    fitted = rrfd.Segmenter().fit(image, labels)
    assert fitted.scales_ == ()
    assert agreement(fitted.predict_map(image), truth + 1) > 0.9


def test_a_hairline_survives_from_one_stroke():
    image, labels = texture((96, 96)), np.zeros((96, 96), int)
    image[:, [30, 70]] += 250
    labels[10:50, 30], labels[60:64, 5:25] = 2, 1
    found = rrfd.Segmenter().fit(image, labels).predict_map(image)
    assert agreement(found[:, 70], 2) > 0.95 and agreement(found, 2) < 0.03


def test_rare_and_thin_things_survive():
    truth = np.ones((256, 256), int)
    truth[40:220, 60:62] = truth[128:130, 100:240] = 2
    spots = np.zeros(truth.shape, bool)
    spots[20::50, 20::70] = True
    truth[binary_dilation(spots, np.ones((3, 3)))] = 3
    image = as_bytes(np.choose(truth - 1, [120, 170, 70]) + (texture(truth.shape) - 120) / 4)
    labels = truth.copy()
    labels[:, 128:] = 0
    found = rrfd.Segmenter().fit(image, labels).predict_map(image)
    for k in (2, 3):
        assert np.sum((found == k) & (truth == k)) > 0.8 * np.sum((found == k) | (truth == k))


@pytest.mark.parametrize("channels", [2, 3, 4, 16])
def test_any_band_can_tell_the_classes(channels):
    image = texture((*TRUTH.shape, channels))
    image[..., -1] += 40 * TRUTH
    assert agreement(rrfd.Segmenter().fit(image, STROKES).predict_map(image), TRUTH) > 0.9


def test_direction_counts_only_if_asked():
    y, x = np.indices((128, 256))
    image, truth = np.sin(np.where(x < 128, y, x)) + texture(x.shape) / 100, 1 + (x >= 128)
    turned = np.rot90(image[:, :100])
    for oriented in (False, True):
        fitted = rrfd.Segmenter(oriented=oriented).fit(image, strokes(truth, 3))
        moved = agreement(fitted.predict_map(turned), np.rot90(fitted.predict_map(image[:, :100])))
        assert moved < 0.05 if oriented else moved > 0.5, oriented


def test_outputs_agree(model):
    labels, indices, odds = (
        model.predict_map(IMAGE, output=output) for output in ("labels", "indices", "probabilities")
    )
    assert odds.dtype == np.float32
    np.testing.assert_allclose(odds.sum(axis=2), 1, 1e-5)
    assert agreement(odds.argmax(axis=2), indices) > 0.9999
    np.testing.assert_array_equal(model.classes_[indices], labels)
    assert abs(odds.max(axis=2).mean() - agreement(labels, TRUTH)) < 0.06


@pytest.mark.parametrize(
    ("numbers", "dtype"),
    [([7, 200, 255], "u1"), ([-5, 3, 70000], "i8"), ([1, 2, 300], "f4"), ([1, 2, 2**40], "u8")],
)
def test_the_map_holds_the_labels_own_numbers(model, tmp_path, numbers, dtype):
    table = np.array([0, *numbers], dtype)
    fitted = rrfd.Segmenter().fit(IMAGE, table[STROKES])
    assert fitted.classes_.tolist() == numbers
    np.testing.assert_array_equal(fitted.predict_map(IMAGE), table[model.predict_map(IMAGE)])
    fitted.predict_map(IMAGE, out=tmp_path / "map.tif")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "map.tif"), fitted.predict_map(IMAGE))


def test_every_way_to_leave_pixels_unlabelled(model, tmp_path):
    palette = Image.fromarray(STROKES.astype(np.uint8))
    palette.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0, 0, 0, 255])
    palette.save(tmp_path / "palette.png")
    palette.convert("RGB").save(tmp_path / "colours.png")
    Image.fromarray(STROKES.astype(np.uint8)).convert("RGB").save(tmp_path / "grey.png")
    filled = np.where(STROKES, STROKES, -99).astype(np.float32)
    tifffile.imwrite(tmp_path / "nodata.tif", filled, extratags=[(42113, "s", 0, "-99")])
    for labels in (
        np.ma.MaskedArray(TRUTH, STROKES == 0),
        np.where(STROKES, STROKES, np.nan),
        *(tmp_path / name for name in ("palette.png", "grey.png", "nodata.tif")),
    ):
        found = rrfd.Segmenter().fit([IMAGE], [labels]).predict_map(IMAGE)
        np.testing.assert_array_equal(found, model.predict_map(IMAGE))
    with pytest.raises(rrfd.ImageError, match=r"colours\.png\) is in colour"):
        rrfd.Segmenter().fit(IMAGE, tmp_path / "colours.png")


@pytest.mark.parametrize("mask", [TRUTH == 2, 255 * (TRUTH == 2)])
def test_zero_can_be_a_class(mask):
    with pytest.raises(ValueError, match="unlabelled=None"):
        rrfd.Segmenter().fit(IMAGE, mask)
    assert (
        agreement(rrfd.Segmenter(unlabelled=None).fit(IMAGE, mask).predict_map(IMAGE), mask) > 0.95
    )


@pytest.mark.parametrize(
    ("images", "labels", "message"),
    [
        ([IMAGE], [STROKES[1:]], "must be its image's size"),
        ([IMAGE], [STROKES / 2], "whole numbers"),
        ([IMAGE], [0 * STROKES], "no class"),
        ([IMAGE, IMAGE], [STROKES], "2 images and 1 label"),
        ([], [], "at least one"),
        ([IMAGE, IMAGE], STROKES, "2 images and 1 label"),
        (".", ".", "pair_files"),
        ([IMAGE], [np.arange(IMAGE.size).reshape(IMAGE.shape)], "limit of 256"),
        ([IMAGE, np.dstack([IMAGE] * 2)], [STROKES] * 2, "channels"),
        ([np.where(TRUTH == 1, np.nan, IMAGE)], [STROKES], "NaN"),
    ],
)
def test_bad_training_sets(images, labels, message):
    with pytest.raises(ValueError, match=message):
        rrfd.Segmenter().fit(images, labels)


@pytest.mark.parametrize(
    "options",
    [
        {"illumination": "paper"},
        {"downscale": 0},
        {"unlabelled": "none"},
        {"oriented": 2},
        {"n_jobs": 0},
    ],
)
def test_parameters_are_checked_first(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        rrfd.Segmenter(**options).fit(["missing.png"], ["missing.png"])


def test_is_an_estimator(model):
    with pytest.raises(NotFittedError):
        clone(model).predict_map(IMAGE)
    for twin in (
        clone(model).set_params(n_jobs=1).fit(IMAGE, STROKES),
        pickle.loads(pickle.dumps(model)),
    ):
        np.testing.assert_array_equal(twin.predict_map(IMAGE), model.predict_map(IMAGE))


@pytest.mark.parametrize(
    ("illumination", "gain", "offset"),
    [
        ("affine", 0.3, 500),
        ("affine", 1.02, 0),
        ("affine", 1e-40, 0),
        ("affine", 1e40, 0),
        ("gain", 3, 0),
    ],
)
def test_exposure_is_ignored(illumination, gain, offset):
    fitted = rrfd.Segmenter(illumination=illumination).fit(IMAGE, STROKES)
    other = mosaic(seed=3)[0].astype(float)
    assert agreement(fitted.predict_map(other * gain + offset), fitted.predict_map(other)) > 0.999


@pytest.mark.parametrize("illumination", ["affine", "gain", "none"])
def test_a_crop_of_one_phase_is_not_taken_for_the_mix(illumination):
    image = 50 * TRUTH + (texture(TRUTH.shape) - 120) / 5
    fitted = rrfd.Segmenter(illumination=illumination).fit(image, STROKES)
    for box in (np.s_[:, :60], np.s_[70:120, 180:230]):
        assert agreement(fitted.predict_map(image[box]), TRUTH[box]) > 0.99


def test_files_of_other_depths_and_grey_as_rgb(tmp_path):
    for name, pixels in (
        ("8", IMAGE),
        ("16", IMAGE * np.uint16(257)),
        ("rgb", np.dstack([IMAGE] * 3)),
    ):
        Image.fromarray(pixels).save(tmp_path / f"{name}.png")
    for trained in ("8", "rgb"):
        fitted = rrfd.Segmenter(illumination="none").fit(tmp_path / f"{trained}.png", STROKES)
        first, *rest = map(fitted.predict_map, tmp_path.iterdir())
        assert min(agreement(first, other) for other in rest) > 0.999
        assert agreement(first, TRUTH) > 0.9


def test_many_images_of_any_sizes_some_without_labels():
    images = [texture((60 + 9 * i, 70), i, (0.4, 3)[i % 2]) for i in range(11)]
    labels = [np.full(image.shape, 1 + i % 2) * (i != 4) for i, image in enumerate(images)]
    fitted = rrfd.Segmenter().fit(iter(images), iter(labels))
    assert fitted.held_out_score_ > 0.95
    assert agreement(fitted.predict_map(texture((8, 90), 99, 0.4)), 1) > 0.95


def test_outside_pixels_play_no_part():
    inside = disc(IMAGE.shape, 0.55)
    maps = [
        rrfd.Segmenter()
        .fit(image, TRUTH, **{name + "s" * (name == "mask"): value})
        .predict_map(image, **{name: value})
        for image, name, value in (
            (IMAGE + 0.0, "mask", inside),
            (np.where(inside, IMAGE, np.nan), "nodata", np.nan),
        )
    ]
    np.testing.assert_array_equal(maps[0].mask, ~inside)
    np.testing.assert_array_equal(maps[0].filled(0), maps[1].filled(0))
    assert agreement(maps[0], TRUTH) > 0.95


@pytest.mark.parametrize("value", [-9999, 3e38, -1e300])
def test_a_wild_pixel_spoils_only_its_surroundings(model, value):
    image = IMAGE.astype(float)
    image[0, 0] = value
    odds = model.predict_map(image, output="probabilities")
    assert np.isfinite(odds).all()
    assert agreement(odds.argmax(axis=2)[:, 100:] + 1, model.predict_map(IMAGE)[:, 100:]) > 0.99


def test_flat_images(model):
    assert np.isfinite(model.predict_map(np.zeros((8, 8)), output="probabilities")).all()
    assert agreement(rrfd.Segmenter().fit(TRUTH, STROKES).predict_map(TRUTH), TRUTH) > 0.97


def test_downscale():
    large, labels, truth = (
        np.pad(x.repeat(3, 0).repeat(3, 1), (0, 2), "edge") for x in (IMAGE, STROKES, TRUTH)
    )
    found = rrfd.Segmenter(downscale=3).fit(large, labels).predict_map(large)
    assert agreement(found, truth) > 0.9


def test_tiles_stores_and_dask_give_the_whole_map(model, monkeypatch, tmp_path):
    image = np.tile(IMAGE, (2, 2))
    whole = model.predict_map(image, output="probabilities")
    monkeypatch.setattr(pixel_features, "_TILE_SIDE", 160)
    tifffile.imwrite(tmp_path / "tiled.tif", image, tile=(64, 64), compression="zlib")
    out = zarr.zeros(whole.shape, dtype="f4")
    assert model.predict_map(tmp_path / "tiled.tif", output="probabilities", out=out) is out
    lazy = rrfd.distributed.predict_map(model, da.from_array(image, 100), output="probabilities")
    assert lazy.npartitions > 4
    for got in (out[:], lazy.compute()):
        np.testing.assert_allclose(got, whole, atol=1e-4)


@pytest.mark.parametrize(
    "options", [{}, {"oriented": True, "downscale": 2, "illumination": "gain"}]
)
def test_saving(tmp_path, options):
    fitted = rrfd.Segmenter(**options).fit(IMAGE, strokes(TRUTH, 1) if options else STROKES)
    rrfd.save(fitted, tmp_path / "model.rrfd")
    loaded = rrfd.load(tmp_path / "model.rrfd")
    assert (loaded.get_params(), loaded.scales_) == (fitted.get_params(), fitted.scales_)
    np.testing.assert_equal(loaded.held_out_score_, fitted.held_out_score_)
    np.testing.assert_array_equal(
        *(m.predict_map(IMAGE, output="probabilities") for m in (loaded, fitted))
    )


def test_fitting_reads_only_parts_of_a_large_scene():
    class Counted:
        shape, dtype, read = (6_000, 9_000), IMAGE.dtype, 0

        def __getitem__(self, box):
            rows, columns = (
                np.arange(s.start, s.stop) % n for s, n in zip(box, IMAGE.shape, strict=True)
            )
            self.read += len(rows) * len(columns)
            return IMAGE[np.ix_(rows, columns)]

    image, labels = Counted(), zarr.zeros(Counted.shape, chunks=(2048, 2048), dtype="u1")
    labels[:192, :256] = STROKES
    fitted = rrfd.Segmenter().fit(image, labels)
    assert image.read < 1e7
    assert agreement(fitted.predict_map(IMAGE), TRUTH) > 0.85
