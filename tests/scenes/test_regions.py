"""The regions of a label image."""

import numpy as np
import pytest
from textures import assert_alike, disc, labelled, texture

import rrfd
from rrfd._scenes.regions import _gathered


def test_a_label_image_gives_a_descriptor_a_region():
    image, labels = texture((60, 80, 3)), np.zeros((60, 80), np.int64)
    labels[disc((60, 80))], labels[:12, :15] = 2**40, 7
    ids, got = rrfd.describe_regions(image, labels, angle_step=45)
    assert ids.tolist() == [7, 2**40]
    assert_alike(got, rrfd.describe([image, image], 45, masks=[labels == i for i in ids]), 0)


def vectors(image, labels, **options):
    regions = rrfd.describe_regions(image, labels, **options)[1]
    return rrfd.RRFDTransformer(downscale=regions.settings.downscale).fit_transform(regions)


@pytest.mark.parametrize("downscale", [1, 2, 3])
def test_any_region_has_a_vector_of_its_own_pixels(downscale):
    rng, image = np.random.default_rng(downscale), texture((50, 50, 3))
    for _ in range(40):
        inside, count = np.zeros((50, 50), bool), rng.choice([1, 2, 3, 30])
        spans = rng.integers(1, rng.choice([5, 12, 50]), 2)
        inside[tuple(rng.integers(0, span, count) * rng.choice([1, -1]) for span in spans)] = True
        got = vectors(image, inside, downscale=downscale)
        assert np.isfinite(got).all()
        alone = np.where(inside[..., None], image, np.nan)
        np.testing.assert_array_equal(vectors(alone, inside, downscale=downscale), got)


def test_a_pixel_is_a_flat_patch_of_its_colour():
    image, labels = texture((20, 20, 3)), np.zeros((20, 20), int)
    labels[-1, -1] = 1
    flat = rrfd.RRFDTransformer().fit_transform([np.tile(image[-1, -1], (8, 8, 1))])
    np.testing.assert_allclose(vectors(image, labels), flat, atol=1e-6)


@pytest.mark.parametrize("shape", [(1, 96), (96, 2), (6, 6)])
def test_thin_and_small_regions_tell_their_texture(shape):
    y, x = np.indices((96, 96))
    labels = 1 + y // shape[0] * 96 + x // shape[1]

    def described(seed):
        parts = [rrfd.describe_regions(texture((96, 96), seed, g), labels)[1] for g in (0.4, 3)]
        return rrfd.concatenate(parts), np.repeat([0, 1], len(parts[0]))

    assert rrfd.RRFDClassifier().fit(*described(0)).score(*described(1)) > 0.95


def test_a_region_without_data_is_blank():
    image, labels = texture((30, 90, 3)), 1 + np.indices((30, 90))[1] // 30
    whole = vectors(image, labels)
    image[:, 30:60] = -9999
    got = vectors(image, labels, nodata=-9999)
    assert np.isnan(got[1]).all()
    np.testing.assert_allclose(got[::2], whole[::2], atol=1e-5)
    ids, regions = rrfd.describe_regions(image, labels == 2, nodata=-9999)
    assert (len(ids), regions.channels, regions.counts.sum()) == (1, 3, 0)
    assert len(rrfd.describe_regions(image, 0 * labels)[1]) == 0


@pytest.mark.parametrize("shape", ["diagonal", "corners"])
def test_a_sprawling_region_is_gathered_without_loss(shape):
    y, x = np.indices((1500, 1500))
    inside = np.abs(y - x) < 10 if shape == "diagonal" else (y % 1450 < 50) & (x % 1450 < 50)
    ys, xs = _gathered(*np.nonzero(inside))
    assert len(set(zip(ys, xs, strict=True))) == inside.sum()
    assert (ys.max() + 1) * (xs.max() + 1) < 20 * inside.sum()
    model = rrfd.RRFDClassifier().fit(*labelled())
    regions = rrfd.describe_regions(texture(y.shape, 1, 1.2), inside)[1]
    assert model.predict(regions).tolist() == ["medium"]
