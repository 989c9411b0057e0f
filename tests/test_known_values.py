"""Values from a separate float64 implementation, on two KTH-TIPS photographs."""

import numpy as np
import pytest
import reference

import rrfd

DISTANCES = {
    "mean": {"none": 32712.909, "gain": 19764.929, "affine": 13267.324, "paper": 19574.050},
    "sum": {"none": 19348.767, "gain": 19313.463, "affine": 17932.795, "paper": 17051.889},
}
MEAN = (1.437824, 1.924780, 2.068495, 159.018559, 138.989533, 112.445711)
VARIANCES = (1.304522, 2.303502, 2.649228, 3.301971, 5.852397, 6.744494)


def check_counts(counts):
    assert counts[[0, 54, 55, 109]].tolist() == [8552, 190932, 24112, 2272]
    assert (counts[:55].sum(), counts.sum()) == (670_808, 1_118_260)


def check_key_54(means, covariances):
    np.testing.assert_allclose(means[54], MEAN, atol=5e-6)
    np.testing.assert_allclose(covariances[54].diagonal(), VARIANCES, atol=1e-5)


def test_reference_radon_pixels(known_pair):
    values, _, angles = reference.radon_pixels(known_pair[0], projection="sum")
    assert np.unique(angles, return_counts=True)[1].tolist() == [200, 274, 274, 200, 274, 274]
    np.testing.assert_allclose(values[[0, 200, 337], 0], [32079, 61.679465, 36863.756267], 1e-8)


@pytest.mark.parametrize("projection", DISTANCES)
def test_reference_keys_and_distances(known_pair, projection):
    x, y = (reference.describe(image, projection=projection) for image in known_pair)
    check_counts(x[0])
    if projection == "mean":
        check_key_54(*x[1:])
    for illumination, expected in DISTANCES[projection].items():
        assert reference.distance(x, y, illumination) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("copies", [1, 8])
@pytest.mark.parametrize("projection", DISTANCES)
def test_kernel_keys_and_distances(instruction_set, known_pair, projection, copies):
    d = rrfd.describe(known_pair * copies, projection=projection)
    if projection == "mean":
        check_key_54(d.means[0], d.covariances[0])
    for illumination, expected in DISTANCES[projection].items():
        got = rrfd.pairwise_distances(d, illumination=illumination)[0, 1]
        assert got == pytest.approx(expected, rel=1e-5)


def test_kernel_counts(instruction_set):
    check_counts(rrfd.describe(np.zeros((1, 200, 200))).counts[0])
