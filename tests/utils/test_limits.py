"""Input past a limit is refused before memory is taken for it."""

import tracemalloc

import numpy as np
import pytest

import rrfd


def huge(*shape):
    return np.broadcast_to(np.uint8(0), shape)


def many(count):
    one = rrfd.describe(huge(1, 8, 8))
    columns = {name: np.broadcast_to(c, (count, *c.shape[1:])) for name, c in one.columns.items()}
    return rrfd.Descriptors(one.settings, 1, columns)


LARGE = np.zeros((20000, 20000), np.uint8)  # never touched, so never really allocated
REFUSALS = {
    "side": (lambda: rrfd.describe([huge(8, 1 << 18)]), "limit"),
    "pixels": (lambda: rrfd.describe([huge(1 << 16, 1 << 16)]), "limit"),
    "channels": (lambda: rrfd.describe([huge(32, 32, 17)]), "16"),
    "pairs": (lambda: rrfd.describe([LARGE], 1), "pairs of lines.*raise angle_step"),
    "bins": (lambda: rrfd.describe([LARGE], 30, 0.01), "raise bin_size"),
    "descriptors": (lambda: rrfd.describe(huge(10**8, 8, 8)), "GiB.*shards"),
    "vectors": (
        lambda: rrfd.RRFDTransformer().fit(huge(1, 8, 8)).transform(huge(10**8, 8, 8)),
        "GiB",
    ),
    "distances": (lambda: rrfd.pairwise_distances(many(10**5)), "GiB.*slices"),
    "sinogram": (lambda: rrfd.radon(huge(20000, 20000), np.arange(10**5)), "fewer angles"),
    "windows": (lambda: rrfd.describe_windows(huge(20000, 20000), stride=1), "raise stride"),
    "textures": (lambda: rrfd.segment(huge(64, 64), 1000), "limit of 64"),
    "magnitude": (lambda: rrfd.describe([np.full((8, 8), 1e300)]), "rescale"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_refused_before_allocating(name):
    call, message = REFUSALS[name]
    assert rrfd.RRFDTransformer and rrfd.segment  # imports are not the refusal's memory
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            call()
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()
