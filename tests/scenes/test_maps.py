import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.metrics import adjusted_rand_score, jaccard_score
from textures import disc, labelled, mosaic, texture

import rrfd
from rrfd._learn.kernel_discriminant import KernelDiscriminant
from rrfd._scenes import maps, walk

IMAGE, TRUTH = mosaic()


@pytest.fixture(scope="module")
def model():
    return rrfd.RRFDClassifier().fit(*labelled(6, (64, 64)))


@pytest.mark.parametrize(("window", "stride"), [(64, 8), (32, 4), (48, 13), (64, 32), (40, 1)])
def test_boundaries_follow_the_textures(model, window, stride):
    least = 0.9 if window == 64 else 0.93  # two of the mosaic's corners are narrower than that
    assert np.mean(model.predict_map(IMAGE, window, stride) == model.classes_[TRUTH]) > least


def test_the_outputs_agree(model):
    indices = model.predict_map(IMAGE, output="indices")
    probabilities = model.predict_map(IMAGE, output="probabilities")
    np.testing.assert_array_equal(model.classes_[indices], model.predict_map(IMAGE))
    np.testing.assert_array_equal(probabilities.argmax(axis=2), indices)
    np.testing.assert_allclose(probabilities.sum(axis=2), 1, 1e-5)


def test_layouts_barely_matter(model, tmp_path):
    whole = model.predict_map(IMAGE)
    np.save(tmp_path / "big.npy", np.asfortranarray(IMAGE.astype(">i4")))
    assert np.mean(model.predict_map(np.load(tmp_path / "big.npy", "r")) == whole) > 0.999
    assert np.mean(model.predict_map(np.dstack([IMAGE] * 3)) == whole) > 0.999


@pytest.mark.parametrize(
    ("window", "stride", "masked", "downscale"),
    [(64, 8, False, 1), (48, 24, True, 1), (32, 4, False, 1), (24, 8, True, 2), (12, 8, True, 2)],
)
def test_tiles_and_threads_do_not_matter(monkeypatch, window, stride, masked, downscale):
    image = np.hstack([mosaic((130, 250), seed)[0] for seed in range(4)])  # wider than a halo
    mask = disc(image.shape, 0.55) if masked else None
    fitted = rrfd.RRFDClassifier(downscale=downscale).fit(*labelled())

    def both(n_jobs):
        return (
            fitted.set_params(n_jobs=n_jobs).predict_map(image, window, stride, mask=mask),
            rrfd.segment(image, 3, window, stride, mask=mask, downscale=downscale, n_jobs=n_jobs),
        )

    whole = both(1)
    np.testing.assert_array_equal(both(2), whole)
    monkeypatch.setattr(walk, "TILE_SIDE", 80)
    for got, expected in zip(both(1), whole, strict=True):
        assert np.mean(got != expected) <= 0.001


@pytest.mark.parametrize(
    ("window", "stride"), [(64, 8), (64, 64), (64, 4), (48, 8), (96, 8), (32, 8)]
)
@pytest.mark.parametrize(
    ("ground", "grain", "name"), [(0.4, 3.0, "coarse"), (3.0, 0.4, "fine"), (0.4, 1.2, "medium")]
)
def test_regions_the_size_of_a_window_survive(model, window, stride, ground, grain, name):
    image, other = (texture((3 * window, 7 * window), 1, g) for g in (ground, grain))
    corners = [(0, 0), (window + 5, 2 * window + 11), (2 * window, 5 * window - 3)]
    boxes = [np.s_[y : y + window, x : x + window] for y, x in corners]
    for box in boxes:
        image[box] = other[box]
    found = model.predict_map(image, window, stride)
    standing = found != found[-1, 0]
    assert min(standing[box].mean() for box in boxes) > 0.6
    assert standing.sum() < 1.5 * len(boxes) * window**2
    # Part of a region can take a third class, as the filters see past its edges.
    assert np.mean([found[box] == name for box in boxes]) > 0.7


def test_odds_that_have_faded_to_even_still_name_the_class(monkeypatch, model):
    scores = KernelDiscriminant.scores
    monkeypatch.setattr(KernelDiscriminant, "scores", lambda *given: scores(*given) * 1e-12)
    probabilities = model.predict_map(IMAGE, 32, output="probabilities")
    indices = model.predict_map(IMAGE, 32, output="indices")
    np.testing.assert_array_equal(probabilities.argmax(axis=2), indices)
    assert np.mean(indices == TRUTH) > 0.75
    assert probabilities.max() < 0.34


@pytest.mark.parametrize("side", [24, 64, 256])
def test_probabilities_are_calibrated_whatever_the_training_size(side):
    fitted = rrfd.RRFDClassifier().fit(*labelled(6, (side, side)))
    image, truth = mosaic((384, 512))
    probabilities = fitted.predict_map(image, output="probabilities")
    sure, right = probabilities.max(axis=2), probabilities.argmax(axis=2) == truth
    assert abs(sure.mean() - right.mean()) < 0.06
    assert right[sure > 0.9].mean() > 0.97
    assert sure[~right].mean() < 0.8


def test_probabilities_fade_on_an_unfamiliar_region(model):
    image = texture((320, 448), 0, 1.2)
    image[64:256, 192:384] = 120 + 60 * np.sin(np.arange(192))
    sure = model.predict_map(image, output="probabilities").max(axis=2)
    assert sure[112:208, 240:336].max() < 0.4
    assert sure[:, :128].min() > 0.9


def alloy(seed):
    """Broad and small particles in a matrix, finely mixed, and each pixel's phase."""
    shape = (256, 256)
    truth = (texture(shape, seed, 9) > 120).astype(int)
    truth[(truth == 0) & (texture(shape, seed + 1, 4) > 150)] = 2
    layers = [texture(shape, seed + 2 + k, grain) for k, grain in enumerate((0.6, 0.8, 1.2))]
    return np.choose(truth, layers) / 4 + np.take([60, 110, 90], truth), truth


@pytest.mark.parametrize("side", [8, 16, 32])
def test_moving_boundaries_costs_no_phase_of_a_fine_mixture(monkeypatch, side):
    (known, phases), (image, truth) = alloy(0), alloy(10)
    crops, middles = sliding_window_view(known, (side, side)), phases[side // 2 :, side // 2 :]
    rng, middles = np.random.default_rng(0), middles[: len(crops), : len(crops)]
    at = np.concatenate([rng.permutation(np.argwhere(middles == k))[:60] for k in range(3)]).T
    fitted = rrfd.RRFDClassifier().fit(crops[*at], middles[*at])

    def ious():
        return jaccard_score(truth.ravel(), fitted.predict_map(image).ravel(), average=None)

    moved = ious()
    monkeypatch.setattr(maps, "blend", lambda windows, *_: windows)
    plain = ious()
    assert moved.mean() >= plain.mean()
    assert (moved > plain - 0.01).all()


def test_windows_of_a_model_of_small_crops_are_judged_as_crops(monkeypatch):
    fitted = rrfd.RRFDClassifier().fit(*labelled(20, (12, 12)))
    monkeypatch.setattr(maps, "blend", lambda windows, *_: windows)
    # A cell is four pixels wide, and the middle of its window of twelve.
    got = fitted.predict_map(IMAGE, output="probabilities")
    got = got.reshape(48, 4, 64, 4, 3)[1:-1, 1:3, 1:-1, 1:3].mean(axis=(1, 3)).argmax(axis=2)
    crops = sliding_window_view(IMAGE, (12, 12))[::4, ::4].reshape(-1, 12, 12)
    assert np.mean(fitted.classes_[got.ravel()] == fitted.predict(crops)) > 0.95


@pytest.mark.parametrize(
    ("ground", "regions"),
    [(0.4, {3.0: (0, 0)}), (1.2, {0.4: (500, 333)}), (1.2, {0.4: (90, 900), 3.0: (700, 200)})],
)
def test_segment_finds_small_regions(ground, regions):
    image = texture((1000, 1000), 0, ground)
    for grain, (y, x) in regions.items():
        image[y : y + 100, x : x + 100] = texture((100, 100), 1, grain)
    found = rrfd.segment(image, 1 + len(regions))
    for y, x in regions.values():
        region = found == found[y + 50, x + 50]
        assert region[y : y + 100, x : x + 100].mean() > 0.8
        assert region.sum() < 1.3 * 100**2


@pytest.mark.parametrize("shape", [(8, 20), (9, 300), (61, 45)])
def test_images_smaller_than_a_window(model, shape):
    image = texture(shape, 5, 0.4)
    assert (model.predict_map(image) == "fine").all()
    assert rrfd.segment(image, 3).shape == shape


def test_small_windows_beside_a_mask_have_finite_probabilities(model):
    inside = np.indices(IMAGE.shape)[1] < 100  # which cuts a pool in half
    for window in (8, 16):
        probabilities = model.predict_map(IMAGE, window, output="probabilities", mask=inside)
        assert np.isfinite(probabilities.data).all()


def test_outside_pixels_have_no_effect_and_no_label(model):
    mask = disc(IMAGE.shape)
    for make in (
        lambda x, **k: model.predict_map(x, output="indices", **k),
        lambda x, **k: rrfd.segment(x, 3, **k),
    ):
        got = make(np.where(mask, IMAGE, np.nan), nodata=np.nan)
        np.testing.assert_array_equal(got.mask, ~mask)
        np.testing.assert_array_equal(got, make(IMAGE.astype(float), mask=mask))
        assert adjusted_rand_score(TRUTH[mask], got.compressed()) > 0.8


@pytest.mark.parametrize("downscale", [1, 3])
def test_segment_finds_the_textures(downscale):
    image, truth = (
        np.pad(np.kron(x, np.ones((downscale, downscale), int)), (0, downscale - 1), "edge")
        for x in (IMAGE, TRUTH)
    )
    got = rrfd.segment(image, 3, downscale=downscale)
    assert adjusted_rand_score(truth.ravel(), got.ravel()) > 0.85


@pytest.mark.parametrize("value", [0, 255])
def test_a_flat_image_is_one_texture(model, value):
    flat = np.full((100, 100, 3), value, np.uint8)
    assert not rrfd.segment(flat, 4).any()
    assert np.isfinite(model.predict_map(flat, output="probabilities")).all()


@pytest.mark.parametrize(("window", "stride"), [(64, 8), (16, 4), (32, 4)])
def test_blocks_give_the_map_that_single_cells_do(monkeypatch, model, window, stride):
    image = IMAGE[:-3, :-9]  # so that the last windows move off the lattice
    of_blocks = model.predict_map(image, window, stride)
    monkeypatch.setattr(maps, "_FINE_CELL", 0)
    assert np.mean(model.predict_map(image, window, stride) == of_blocks) > 0.99
