import pickle
from itertools import product

import dask.array as da
import numpy as np
import pytest
import tifffile
import zarr
from distributed import Client
from scipy.ndimage import gaussian_filter
from sklearn.base import clone, is_outlier_detector
from sklearn.exceptions import NotFittedError
from textures import FLAWS, as_bytes, disc, flawed, texture

import rrfd
from rrfd._learn import overlaps
from rrfd._scenes import walk
from rrfd.evaluation import evaluate_detector


def surfaces(count, first=0, shape=(128, 144)):
    return [as_bytes(texture(shape, seed)) for seed in range(first, first + count)]


GOOD, NEW = surfaces(30), surfaces(40, 100)
HOLED = flawed(NEW[0], "pinhole")[0]


@pytest.fixture(scope="module")
def detector():
    return rrfd.DefectDetector().fit(GOOD)


def alarms(detector, images, **masking):
    return np.mean(detector.predict(images, **masking) == -1)


@pytest.mark.parametrize("kind", FLAWS)
def test_finds_and_locates(detector, instruction_set, kind):
    images, outlines = zip(*(flawed(image, kind) for image in NEW[:5]), strict=True)
    report = evaluate_detector(
        detector, images + tuple(NEW[5:10]), np.arange(10) < 5, outlines + (None,) * 5
    )
    assert (report.recall, report.image_auroc) == (1, 1)
    assert report.pixel_auroc > 0.97
    top, left, bottom, right = detector.find(images[0])[0].box
    assert outlines[0][top:bottom, left:right].sum() > 0.7 * outlines[0].sum()
    rows, columns = np.nonzero(outlines[0])
    assert (
        np.abs(
            np.subtract(
                [top, left, bottom, right], [rows.min(), columns.min(), rows.max(), columns.max()]
            )
        ).max()
        < 40
    )


@pytest.mark.parametrize("contrast", [1, 0.2, 0.05])
def test_a_flaw_is_one_defect_however_strong(contrast):
    image, *good = (120 + contrast * (texture((256, 320), seed) - 120) for seed in range(13))
    image[98:103, 58:63] = image[150:152, 160:260] = 5
    boxes = sorted(defect.box for defect in rrfd.DefectDetector(0.01).fit(good).find(image))
    np.testing.assert_allclose(boxes, [(98, 58, 103, 63), (150, 160, 152, 260)], atol=30)


def test_every_answer_is_of_one_heat_map(detector):
    images = [HOLED, *NEW[:3]]
    heat, scores = detector.anomaly_map(HOLED), detector.anomaly_score(images)
    assert (heat.dtype, heat.shape, heat.max()) == (np.float32, HOLED.shape, scores[0])
    defects = detector.find(HOLED)
    assert defects[0].score == scores[0]
    assert sum(defect.area for defect in defects) == np.sum(heat > detector.threshold_)
    np.testing.assert_array_equal(detector.score_samples(images), -scores)
    margins = detector.decision_function(images)
    np.testing.assert_allclose(margins, detector.score_samples(images) - detector.offset_)
    np.testing.assert_array_equal(detector.predict(images), np.sign(margins))
    assert [bool(detector.find(image)) for image in images] == list(margins < 0)
    assert abs(np.median(detector.anomaly_map(NEW[1])) - 1) < 0.1
    assert detector.predict([]).shape == (0,)


def test_is_an_outlier_detector(detector):
    assert is_outlier_detector(detector)
    with pytest.raises(NotFittedError):
        clone(detector).predict(NEW)
    twin = clone(detector).set_params(n_jobs=1)
    assert twin.fit_predict(iter(GOOD)).shape == (30,)
    for other in (twin, pickle.loads(pickle.dumps(detector))):
        np.testing.assert_array_equal(other.anomaly_score(NEW[:3]), detector.anomaly_score(NEW[:3]))


def test_false_alarms_are_as_asked(detector):
    assert alarms(detector, NEW) < 0.16
    lenient = pickle.loads(pickle.dumps(detector)).set_params(false_alarms=0.5)
    assert 0.25 < alarms(lenient, NEW) < 0.75


@pytest.mark.parametrize("count", [1, 2, 3, 6])
def test_few_images(count):
    fitted = rrfd.DefectDetector().fit(surfaces(count, shape=(160, 200)))
    assert alarms(fitted, NEW) < 0.2
    assert fitted.predict([flawed(NEW[0], "worn")[0]]) == -1


def test_one_image_with_a_mask_at_one_end():
    image, mask = texture((160, 600)), np.broadcast_to(np.arange(600) < 200, (160, 600))
    assert alarms(rrfd.DefectDetector().fit([image], masks=[mask]), NEW) < 0.2


def test_near_copies_are_held_out_together():
    originals = [as_bytes(texture((64, 64), seed, 2)) for seed in range(6)]
    copies = [as_bytes(gain * image) for image in originals for gain in (1, 0.9, 0.8, 0.7)]
    fitted = rrfd.DefectDetector().fit(copies)
    assert fitted.near_copies_ == 24
    assert (
        fitted.threshold_ == rrfd.DefectDetector().fit(copies, groups=np.arange(24) // 4).threshold_
    )
    assert fitted.threshold_ > 1.1 * rrfd.DefectDetector().fit(copies, groups=range(24)).threshold_


@pytest.mark.parametrize("noise", [0, 0.5])
@pytest.mark.parametrize("stride", [20, 48])
def test_overlapping_crops_do_not_vouch_for_each_other(stride, noise):
    sheet, rng = texture((288, 384), 0), np.random.default_rng(0)
    corners = product(range(0, 193, stride), range(0, 289, stride))
    crops = [sheet[y : y + 96, x : x + 96] + rng.normal(0, noise, (96, 96)) for y, x in corners]
    fitted, new = rrfd.DefectDetector().fit(crops), surfaces(40, 100, (96, 96))
    assert fitted.near_copies_ > len(crops) / 2
    assert alarms(fitted, new) < 0.16
    assert alarms(fitted, [flawed(image, "pinhole")[0] for image in NEW[:5]]) == 1
    assert alarms(rrfd.DefectDetector().fit(crops, groups=range(len(crops))), new) > 0.3


def test_a_repeating_pattern_is_no_overlap():
    pattern, rng = np.tile(texture((24, 24), 0), (6, 6)), np.random.default_rng(0)
    images = [pattern[3 * i :, 5 * i :][:96, :96] + rng.normal(0, 0.5, (96, 96)) for i in range(9)]
    spots = [overlaps.spots_of(image, None) for image in images]
    assert overlaps.without_overlaps(spots, np.arange(9)).all()


def test_many_frames_of_one_part_are_one_image():
    part, rng = texture((180, 200), 0), np.random.default_rng(0)
    frames = [
        part[i : i + 160, i % 3 :][:, :190] + rng.normal(0, 0.3, (160, 190)) for i in range(12)
    ]
    for copies in (frames, [frames[0]] * 30):
        assert alarms(rrfd.DefectDetector().fit(copies), NEW) < 0.2


@pytest.mark.parametrize("shape", [(16, 16), (8, 600)])
def test_small_images(shape):
    fitted, images = rrfd.DefectDetector().fit(surfaces(100, shape=shape)), surfaces(40, 200, shape)
    assert alarms(fitted, images) < 0.16
    for image in images:
        image[2:6, 6:10] = 0
    assert alarms(fitted, images) > 0.9


def test_a_mask_too_fine_to_inspect_is_not_passed(detector):
    with pytest.raises(rrfd.ImageError, match="no square"):
        detector.predict([HOLED], masks=[np.indices(HOLED.shape)[1] % 8 == 0])
    scene = np.pad(HOLED, ((0, 3000), (0, 3000)), constant_values=7)  # between the sampled boxes
    assert detector.find(scene, nodata=7)


def test_parts_in_a_fixture_are_not_copies():
    outline = 0.3 + 0.7 * (texture((128, 144), 0, 8) > 120)
    fitted = rrfd.DefectDetector().fit([image * outline for image in GOOD])
    assert alarms(fitted, [image * outline for image in NEW]) < 0.16
    assert fitted.predict([flawed(NEW[0], "worn")[0] * outline]) == -1


@pytest.mark.parametrize("kind", FLAWS)
def test_a_few_faulty_images_do_not_blind_it(kind):
    faulty = [flawed(image, kind)[0] for image in surfaces(3, 50)]
    fitted = rrfd.DefectDetector().fit([*GOOD, *faulty, 0 * GOOD[0]])
    assert fitted.suspects_.tolist() == [30, 31, 32, 33]
    assert alarms(fitted, [flawed(image, kind)[0] for image in NEW[:5]]) == 1


def test_the_bank_is_bounded():
    few, many = (rrfd.DefectDetector().fit(surfaces(n, shape=(96, 96))) for n in (100, 400))
    assert len(pickle.dumps(many)) < 1.01 * len(pickle.dumps(few))


@pytest.mark.parametrize(
    ("illumination", "gain", "offset"),
    [("gain", 0.3, 0), ("gain", 1e-40, 0), ("gain", 1e40, 0), ("affine", 2, -1000), ("none", 1, 0)],
)
def test_exposure(illumination, gain, offset):
    fitted = rrfd.DefectDetector(illumination=illumination).fit(GOOD[:10])
    changed = fitted.anomaly_map(HOLED * float(gain) + offset)
    np.testing.assert_allclose(changed, fitted.anomaly_map(HOLED), atol=5e-3)
    assert (fitted.predict([NEW[1] / 2, NEW[2] / 2]) == -1).all() == (illumination == "none")


def test_masked_borders_raise_no_alarm(detector):
    frame = np.pad(np.ones((90, 100), bool), ((21, 17), (13, 31)))
    for mask in (disc(HOLED.shape), frame):
        assert alarms(detector, [image * mask for image in NEW], masks=[mask] * 40) < 0.16
        heat = detector.anomaly_map(np.where(mask, HOLED, np.nan), nodata=np.nan)
        np.testing.assert_array_equal(heat.mask, ~mask)
        assert heat.max() > detector.threshold_


def test_spoilt_frames_raise_one_even_where_parts_lie_on_blank_ground():
    def part(image):
        return np.pad(np.pad(image, ((0, 0), (100, 0))), ((0, 0), (0, 100)), constant_values=255)

    fitted, image = rrfd.DefectDetector().fit(map(part, GOOD)), part(NEW[0])
    assert alarms(fitted, map(part, NEW)) < 0.16
    assert alarms(fitted, [0 * image, 0 * image + 255, gaussian_filter(image, 2)]) == 1


@pytest.mark.parametrize("channels", [2, 3, 4, 16])
def test_a_flaw_in_one_band(channels):
    images = surfaces(13, shape=(128, 128, channels))
    fitted, spot = rrfd.DefectDetector().fit(images[1:]), images[0].copy()
    spot[40:70, 50:80, -1] //= 2
    top, left, bottom, right = fitted.find(spot)[0].box
    assert top < 55 < bottom and left < 65 < right


def test_any_sizes_and_grey_as_rgb():
    images = [texture((40 + 17 * i, 250 - 20 * i), i) for i in range(10)]
    fitted = rrfd.DefectDetector().fit([*images, np.dstack([GOOD[0]] * 3), texture((8, 8))])
    np.testing.assert_allclose(*fitted.anomaly_score([HOLED, np.dstack([HOLED] * 3)]), 1e-4)
    assert fitted.predict([HOLED, texture((8, 9))]).tolist() == [-1, 1]


def test_a_featureless_surface():
    flat = np.full((64, 64), 200, np.uint8)
    fitted, marked = rrfd.DefectDetector().fit([flat] * 3), flat.copy()
    marked[30, 30] = 180
    assert fitted.predict([flat, np.ma.MaskedArray(flat, ~disc(flat.shape)), marked]).tolist() == [
        1,
        1,
        -1,
    ]


def test_a_wild_pixel_is_a_defect_and_no_more(detector):
    image = texture((256, 400))
    image[10, 10] = -1e300
    heat = detector.anomaly_map(image)
    assert heat[10, 10] > detector.threshold_ > np.quantile(heat[:, 200:], 0.99)


def test_downscale():
    def large(image):
        return np.pad(image.repeat(3, 0).repeat(3, 1), (0, 2), "edge")

    fitted = rrfd.DefectDetector(downscale=3).fit(map(large, GOOD[:10]))
    heat = fitted.anomaly_map(large(HOLED))
    assert heat.shape == large(HOLED).shape
    assert np.hypot(*np.subtract(np.unravel_index(heat.argmax(), heat.shape), (181, 211))) < 12


def test_tiles_stores_and_dask_give_the_whole_result(detector, monkeypatch, tmp_path):
    image = np.tile(flawed(NEW[0], "hairline")[0], (5, 4))
    whole, defects = detector.anomaly_map(image), detector.find(image)
    monkeypatch.setattr(walk, "TILE_SIDE", 208)
    out = detector.anomaly_map(zarr.array(image), zarr.zeros(image.shape, dtype="f4"))
    detector.anomaly_map(image, tmp_path / "heat.tif")
    lazy = rrfd.distributed.anomaly_map(detector, da.from_array(image, 100))
    assert lazy.npartitions > 9
    for got in (out[:], tifffile.imread(tmp_path / "heat.tif"), lazy.compute()):
        np.testing.assert_allclose(got, whole, atol=1e-4)
    assert sorted(d.box for d in detector.find(image)) == sorted(d.box for d in defects)


def test_a_cluster(detector):
    with Client(processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None):
        scores = rrfd.distributed.predict(detector, NEW, method="anomaly_score")
    np.testing.assert_array_equal(scores, detector.anomaly_score(NEW))


def test_saving(tmp_path):
    fitted = rrfd.DefectDetector(0.2, illumination="none").fit([*GOOD[:9], 0 * HOLED])
    rrfd.save(fitted, tmp_path / "model.rrfd")
    loaded, images = rrfd.load(tmp_path / "model.rrfd"), [HOLED, NEW[1], 0 * HOLED]
    assert (loaded.get_params(), loaded.suspects_.tolist()) == (fitted.get_params(), [9])
    np.testing.assert_array_equal(*(m.decision_function(images) for m in (loaded, fitted)))


@pytest.mark.parametrize(
    ("options", "images", "message"),
    [
        ({"false_alarms": 5}, ["missing.png"], "false_alarms"),
        ({"illumination": "paper"}, ["missing.png"], "illumination"),
        ({"downscale": 0}, ["missing.png"], "downscale"),
        ({}, [], "no images"),
        ({}, HOLED, "one image"),
        ({}, [HOLED[:8, :8]], "too little"),
        ({}, [HOLED, np.dstack([HOLED] * 2)], "channels"),
        ({}, [HOLED, np.where(disc(HOLED.shape), HOLED, np.nan)], "NaN"),
    ],
)
def test_bad_input(options, images, message):
    with pytest.raises(ValueError, match=message):
        rrfd.DefectDetector(**options).fit(images)


def test_the_plot_shows_what_is_above_the_threshold(detector):
    from matplotlib.figure import Figure

    ax, heat = Figure().subplots(), detector.anomaly_map(HOLED)
    assert rrfd.plot.heat_map(HOLED, heat, detector.threshold_, ax=ax) is ax.figure
    opacity = ax.images[1].get_alpha()
    assert opacity[60, 70] > 0.5 > 0.05 > np.median(opacity)
    assert ax.collections[0].get_paths()[0].contains_point((70, 60))
    with pytest.raises(ValueError, match="shape"):
        rrfd.plot.heat_map(HOLED, heat.T)
