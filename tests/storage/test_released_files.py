"""Files that a release saved go on giving the answers that it gave."""

from pathlib import Path

import frozen
import numpy as np
import pytest

import rrfd

RELEASE = Path(frozen.__file__).with_name("saved") / "0.1.0"


def assert_answers(case, kind, thing):
    with np.load(RELEASE / case / "answers.npz") as stored:
        queries = frozen.as_images(case, stored["pixels"])[12:]
        for name, got in frozen.answers(case, kind, thing, queries).items():
            expected = stored[f"{kind} {name}"]
            if name == "map":  # boundaries may improve, but the regions stay
                truth = np.searchsorted(thing.classes_, stored["classifier labels"][:4])
                truth = truth.repeat(got.shape[1] // 4)
                assert np.mean(got == expected) > 0.75
                assert np.mean(got == truth) > np.mean(expected == truth) - 0.03
            elif (case, name) == ("none", "probabilities"):  # the last image is grey, so strange
                np.testing.assert_allclose(got[:-1], expected[:-1], 1e-3, 5e-4)
                assert got[-1].max() < expected[-1].max()
            elif expected.dtype.kind == "f":  # instruction sets round differently
                np.testing.assert_allclose(got, expected, 1e-3, 5e-4, err_msg=name)
            else:
                np.testing.assert_array_equal(got, expected, err_msg=name)


@pytest.mark.parametrize("kind", frozen.KINDS)
@pytest.mark.parametrize("case", frozen.CASES)
def test_a_released_file_gives_its_answers(instruction_set, case, kind):
    assert_answers(case, kind, rrfd.load(RELEASE / case / f"{kind}.rrfd"))


@pytest.mark.parametrize("kind", frozen.KINDS)
@pytest.mark.parametrize("case", frozen.CASES)
def test_saving_a_released_file_again_loses_nothing(tmp_path, case, kind):
    rrfd.save(rrfd.load(RELEASE / case / f"{kind}.rrfd"), tmp_path / "again")
    assert_answers(case, kind, rrfd.load(tmp_path / "again"))


def test_released_shards_give_their_answers():
    assert_answers("rgb", "descriptors", rrfd.load(RELEASE / "rgb" / "shards"))
