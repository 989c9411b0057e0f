"""Seeded random shapes, layouts, dtypes, masks and settings. RRFD_EXAMPLES sets how many."""

import numpy as np
import reference
from hypothesis import assume, given
from hypothesis import strategies as st
from textures import assert_alike, assert_local_key, assert_same_keys

import rrfd
from rrfd import _core
from rrfd._core import kernels

DTYPES = [
    "?",
    "i1",
    "u1",
    "<i2",
    ">u2",
    "<u2",
    "i4",
    ">u4",
    "i8",
    "u8",
    "f2",
    "<f4",
    ">f4",
    "f8",
    ">f8",
    "g",
]
LAYOUTS = [
    np.ascontiguousarray,
    np.asfortranarray,
    lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
    lambda a: a.repeat(2, axis=1)[:, ::2],
    lambda a: np.frombuffer(b"\0" + a.tobytes(), a.dtype, offset=1).reshape(a.shape),
]
settings = st.fixed_dictionaries(
    {
        "angle_step": st.sampled_from([180, 90, 60, 45, 36, 30, 22.5, 20]),
        "bin_size": st.sampled_from([1, 0.5, 1 / 3, 0.1, 1 / 17]),
        "projection": st.sampled_from(["mean", "sum"]),
    }
)
instruction_sets = st.sampled_from(_core.AVAILABLE)


@st.composite
def images(draw, longest=36):
    shape = (draw(st.integers(8, longest)), draw(st.integers(8, 36)))[
        :: draw(st.sampled_from([1, -1]))
    ]
    channels = draw(st.sampled_from([1, 1, 2, 3, 3, 4, 7, 16]))
    rng, dtype = (
        np.random.default_rng(draw(st.integers(0, 1 << 30))),
        np.dtype(draw(st.sampled_from(DTYPES))),
    )
    values = rng.integers(
        -100 * (dtype.kind in "if"), 2 if dtype.kind == "b" else 100, (*shape, channels)
    )
    mask = None
    if share := draw(st.sampled_from([0, 0, 0.05, 0.5, 0.95])):
        mask = rng.random(shape) < share
        assume(mask.any() and min(map(np.ptp, np.nonzero(mask))) >= 7)
    return draw(st.sampled_from(LAYOUTS))(values.astype(dtype)), mask


@given(images(), settings, instruction_sets)
def test_radon_keys_match_the_reference(use_kernels, case, options, name):
    use_kernels(name)
    got = rrfd.describe([case[0]], masks=[case[1]], **options)
    assert_same_keys(got, *reference.describe(case[0], mask=case[1], **options), 1e-3)


@given(images(600), settings, st.integers(1, 19), instruction_sets)
def test_batches_and_instruction_sets_agree(use_kernels, case, options, count, name):
    use_kernels("baseline")
    alone = rrfd.describe([case[0].astype(float)], masks=[case[1]], **options)
    use_kernels(name)
    count = count if case[1] is None and case[0].shape[2] < 5 else 1
    batch = rrfd.describe([case[0]] * count, masks=[case[1]] * count, **options)
    assert_alike(batch[[0, -1]], alone[[0, 0]], 1e-4)
    assert np.isfinite(
        rrfd.pairwise_distances(alone, batch[:1], kernels.ILLUMINATIONS[count % 4])
    ).all()


@given(images(600), instruction_sets)
def test_the_local_key_matches_the_reference(use_kernels, case, name):
    use_kernels(name)
    image, mask = case
    got = rrfd.describe([image], 180, 1, local=True, masks=[mask])
    mask = np.ones(image.shape[:2], bool) if mask is None else mask
    box = tuple(slice(at.min(), at.max() + 1) for at in np.nonzero(mask))
    values, directions = reference.local_values(image[box], mask[box])
    assume(mask.sum() > 60 and image.dtype.kind != "b")  # roots magnify rounding about exact zeros
    assert_local_key(got, values[:, mask[box]], directions[:, mask[box]], 2e-3)


@given(images(300), st.lists(st.floats(-720, 720), min_size=1, max_size=5), instruction_sets)
def test_radon_matches_the_reference(use_kernels, case, angles, name):
    use_kernels(name)
    got = rrfd.radon(case[0], angles)
    offsets = np.arange(len(got)) - (len(got) - 1) / 2
    expected = [reference.line_integrals(case[0].astype(float), a, offsets) for a in angles]
    np.testing.assert_allclose(got, np.stack(expected, axis=1), 1e-5, 2e-3)


@given(images(300), st.integers(8, 100), st.integers(1, 70), st.integers(1, 6), instruction_sets)
def test_any_window_and_stride_gives_a_whole_map(use_kernels, case, window, stride, count, name):
    use_kernels(name)
    image, mask = case
    found = rrfd.segment(image, count, window, stride, mask=mask)
    assert found.shape == image.shape[:2]
    assert 0 <= found.min() <= found.max() < count
    if window <= min(image.shape[:2]) and stride > 3:
        described = rrfd.describe_windows(image, window, stride, mask=mask, bin_size=0.5)
        vectors = rrfd.RRFDTransformer().transform(described)
        assert np.isfinite(vectors[described.counts.any(axis=1)]).all()
