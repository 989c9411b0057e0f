import pickle

import numpy as np
import pytest
from textures import texture

import rrfd


@pytest.fixture(scope="module")
def d():
    return rrfd.describe([texture((20 + i, 24, 3), i) for i in range(6)], local=True)


def test_shapes(d):
    assert (len(d), d.shape, d.counts.shape) == (6, (6,), (6, 110))
    assert (d.means.shape, d.covariances.shape) == ((6, 110, 6), (6, 110, 6, 6))


@pytest.mark.parametrize(
    "index", [slice(1, 4), slice(None, None, -2), [1, 5], [], np.arange(6) % 2 == 0, 2, -1]
)
def test_indexes_like_an_array(d, index):
    np.testing.assert_array_equal(d[index].means, d.means[index].reshape(-1, 110, 6))


def test_concatenate_and_pickle_keep_everything(d):
    joined = pickle.loads(pickle.dumps(rrfd.concatenate([d[:2], d[:0], d[2:]])))
    assert joined.settings == d.settings
    for name, column in d.columns.items():
        np.testing.assert_array_equal(joined.columns[name], column)


@pytest.mark.parametrize("change", [{"angle_step": 45}, {"bin_size": 0.2}, {"projection": "sum"}])
def test_mixed_settings_are_named(d, change):
    other = rrfd.describe([texture((20, 20, 3))], local=True, **change)
    with pytest.raises(ValueError, match=next(iter(change))):
        rrfd.concatenate([d, other])
    with pytest.raises(ValueError, match=next(iter(change))):
        rrfd.pairwise_distances(d, other)
