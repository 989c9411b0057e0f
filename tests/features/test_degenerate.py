"""Odd arrays and degenerate images. pytest turns any NumPy warning into an error."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from textures import as_bytes, assert_alike, labelled, texture

import rrfd
from rrfd._core import kernels

COLOUR = as_bytes(texture((64, 64, 3)))
SPECK = np.zeros((64, 64, 3))
SPECK[0, 0] = 1e-30
SCATTERED = np.ones((64, 64, 3), bool)
SCATTERED[[0, 9, 30, 63], [5, 60, 31, 2]] = False
DEGENERATE = {
    "flat": np.full((64, 64, 3), (0.3, 0.1, 0.7)),
    "black": np.zeros((64, 64, 3), np.uint8),
    "saturated": np.full((64, 64, 3), 65535, np.uint16),
    "one constant channel": COLOUR * (1, 0, 1) + (0, 77, 0),
    "grey as colour": COLOUR[..., [0, 0, 0]],
    "stripes": np.tile(np.uint8([0, 255])[:, None], (64, 32, 3)),
    "ramp": np.add.outer(np.arange(64.0), np.ones((64, 3))),
    "speck": SPECK,
    "zero mean": COLOUR - COLOUR.mean(axis=(0, 1)),
    "8 × 8": COLOUR[:8, :8],
    "8 × 5000": np.tile(COLOUR[:8, :50], (1, 100, 1)),
    "scattered pixels": np.ma.array(COLOUR, mask=SCATTERED),
}


@pytest.mark.parametrize("projection", ["mean", "sum"])
@pytest.mark.parametrize("mode", kernels.ILLUMINATIONS)
def test_distances_are_finite_and_zero_to_a_copy(instruction_set, mode, projection):
    d = rrfd.describe([*DEGENERATE.values(), COLOUR], projection=projection)
    apart = rrfd.pairwise_distances(d, d[:], mode)
    assert np.isfinite(apart).all()
    assert apart.diagonal().max() < 1e-3 < 1 < apart[-1, :-1].min() + (mode == "affine")


def test_flat_images_differ_only_by_their_colour():
    assert rrfd.distance(np.full((20, 20), 3.3), np.full((30, 50), 200)) < 1e-3
    assert rrfd.distance(DEGENERATE["flat"], DEGENERATE["saturated"]) > 1e3


@pytest.mark.parametrize("illumination", ["gain", "affine", "none"])
def test_vectors_are_modest_and_leave_their_neighbours_alone(instruction_set, illumination):
    transformer = rrfd.RRFDTransformer(illumination=illumination, oriented=True)
    vectors = transformer.fit_transform([*DEGENERATE.values(), COLOUR])
    assert np.abs(vectors).max() < 120
    np.testing.assert_allclose(vectors[-1], transformer.transform([COLOUR])[0], atol=1e-4)


@pytest.mark.parametrize("make", [rrfd.RRFDClassifier, lambda: rrfd.paper_classifier("median")])
@pytest.mark.parametrize("name", DEGENERATE)
def test_one_degenerate_image_does_not_disturb_a_model(make, name):
    (images, labels), test = labelled(8, (64, 64, 3)), labelled(8, (64, 64, 3), seed=1)
    clean = make().fit(images, labels).score(*test)
    model = make().fit([*images, DEGENERATE[name]], [*labels, "fine"])
    assert model.score(*test) >= clean - 0.09
    assert np.isfinite(model.decision_function(list(DEGENERATE.values()))).all()


def test_a_training_set_of_identical_images_gives_even_odds():
    model = rrfd.RRFDClassifier().fit([DEGENERATE["black"]] * 6, [0, 1] * 3)
    np.testing.assert_allclose(model.predict_proba([COLOUR, DEGENERATE["black"]]), 0.5, atol=1e-3)


class Tensor:
    def __array__(self, dtype=None, copy=None):
        return COLOUR[..., 0]


@pytest.mark.parametrize(
    "wrap", [pd.DataFrame, xr.DataArray, lambda _: Tensor(), np.ndarray.tolist]
)
def test_containers(wrap):
    assert_alike(rrfd.describe([wrap(COLOUR[..., 0])]), rrfd.describe([COLOUR[..., 0]]))


@pytest.mark.parametrize("scale", [1e-30, 1e30, -1])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_extreme_scales(instruction_set, scale, dtype):
    got, plain = rrfd.describe([(COLOUR * float(scale)).astype(dtype)]), rrfd.describe([COLOUR])
    np.testing.assert_allclose(abs(got.means / scale), plain.means, 1e-4)


@pytest.mark.parametrize("dtype", [np.uint16, np.int32, np.float32, np.float64])
def test_faint_texture_on_a_large_offset(instruction_set, dtype):
    faint = COLOUR.astype(int) // 37 - 3
    images = [faint, (60000 + faint).astype(dtype)]
    d = rrfd.describe(images, local=True)
    np.testing.assert_allclose(
        d.covariances[1], d.covariances[0], atol=1e-5 * d.covariances[0].max()
    )
    np.testing.assert_allclose(*rrfd.RRFDTransformer(illumination="affine").transform(d), atol=1e-3)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("place", [(0, 0, 0), (63, 60, 2), (30, 31, 1)])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_value_that_is_not_finite_names_its_image(bad, place, dtype):
    image = COLOUR[:, :61].astype(dtype)
    image[place] = bad
    with pytest.raises(rrfd.ImageError, match=r"images\[1\] holds NaN or infinity"):
        rrfd.describe([COLOUR, image])
    for call in (
        rrfd.radon,
        lambda x: rrfd.segment(x, 2),
        lambda x: rrfd.describe([x], downscale=1),
    ):
        with pytest.raises(rrfd.ImageError, match="NaN or infinity"):
            call(image)
