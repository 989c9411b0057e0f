"""Fixed values of the method, for two pairs of 200 × 200 RGB images.

Those of the KTH-TIPS photographs come from a separate float64 implementation. Those of the
generated pair come from ``reference``, which reproduces the former; they need no data.
"""

from typing import NamedTuple

import numpy as np
import pytest
import reference

import rrfd
from rrfd._io.sources import source


class Known(NamedTuple):
    integrals: tuple  # of the first image's red channel, at Radon pixels 0, 200 and 337
    mean: tuple  # of its key 54
    variances: tuple
    distances: dict


KNOWN = {
    "photographs": Known(
        (32079, 61.679465, 36863.756267),
        (1.437824, 1.924780, 2.068495, 159.018559, 138.989533, 112.445711),
        (1.304522, 2.303502, 2.649228, 3.301971, 5.852397, 6.744494),
        {
            "mean": {"none": 32712.909, "gain": 19764.929, "affine": 13267.324, "paper": 19574.050},
            "sum": {"none": 19348.767, "gain": 19313.463, "affine": 17932.795, "paper": 17051.889},
        },
    ),
    "generated": Known(
        (22979.0, 57.110616, 27074.079974),
        (3.304106, 7.264084, 6.257676, 116.226462, 136.400707, 137.747928),
        (18.49214, 42.023141, 36.762941, 30.948145, 93.140094, 79.492026),
        {
            "mean": {"none": 5825.473, "gain": 5497.259, "affine": 3689.149, "paper": 5385.59},
            "sum": {"none": 5887.581, "gain": 5016.508, "affine": 4932.766, "paper": 4605.222},
        },
    ),
}


def generated(step):
    """A 200 × 200 RGB pattern in whole-number arithmetic, so it is the same on every platform."""
    y, x, channel = np.indices((200, 200, 3), np.int64)
    noise = ((y * 600 + x * 3 + channel + step) ** 2 % 65521) ** 2 % 65519 % 64
    return (60 + noise + (x * step + y * 3) // 7 % 50 + (y // step + 1) * channel % 60).astype(
        np.uint8
    )


@pytest.fixture(params=KNOWN)
def case(request):
    """The two images, and what is known of them."""
    if request.param == "generated":
        return [generated(5), generated(8)], KNOWN["generated"]
    folder = request.getfixturevalue("data") / "kth-tips"
    names = ("cotton/46-scale_1_im_1_col.png", "linen/44-scale_1_im_1_col.png")
    return [source(folder / name).open().pixels for name in names], KNOWN["photographs"]


def check_counts(counts):
    assert counts[[0, 54, 55, 109]].tolist() == [8552, 190932, 24112, 2272]
    assert (counts[:55].sum(), counts.sum()) == (670_808, 1_118_260)


def check_key_54(means, covariances, known):
    np.testing.assert_allclose(means[54], known.mean, atol=5e-6)
    np.testing.assert_allclose(covariances[54].diagonal(), known.variances, atol=1e-5)


def test_reference_radon_pixels(case):
    pair, known = case
    values, _, angles = reference.radon_pixels(pair[0], projection="sum")
    assert np.unique(angles, return_counts=True)[1].tolist() == [200, 274, 274, 200, 274, 274]
    np.testing.assert_allclose(values[[0, 200, 337], 0], known.integrals, 1e-8)


@pytest.mark.parametrize("projection", ["mean", "sum"])
def test_reference_keys_and_distances(case, projection):
    pair, known = case
    x, y = (reference.describe(image, projection=projection) for image in pair)
    check_counts(x[0])
    if projection == "mean":
        check_key_54(*x[1:], known)
    for illumination, expected in known.distances[projection].items():
        assert reference.distance(x, y, illumination) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("copies", [1, 8])
@pytest.mark.parametrize("projection", ["mean", "sum"])
def test_kernel_keys_and_distances(instruction_set, case, projection, copies):
    pair, known = case
    d = rrfd.describe(pair * copies, projection=projection)
    if projection == "mean":
        check_key_54(d.means[0], d.covariances[0], known)
    for illumination, expected in known.distances[projection].items():
        got = rrfd.pairwise_distances(d, illumination=illumination)[0, 1]
        assert got == pytest.approx(expected, rel=1e-5)


def test_kernel_counts(instruction_set):
    check_counts(rrfd.describe(np.zeros((1, 200, 200))).counts[0])
