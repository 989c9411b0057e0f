"""Finishing a job without its unusable images."""

import numpy as np
import pytest
from textures import labelled, texture, write_folder

import rrfd

IMAGES, LABELS = labelled(4, (24, 24))


def test_a_sound_collection_is_worked_on_once():
    calls = []
    outcome = rrfd.skip_unusable(lambda images: calls.append(images) or len(images), iter(IMAGES))
    assert (outcome.result, outcome.rows.tolist(), outcome.skipped) == (12, list(range(12)), {})
    assert len(calls) == 1


def test_labels_follow_the_images_that_are_kept(tmp_path):
    images = write_folder(tmp_path, IMAGES, LABELS)
    images[2].write_bytes(b"")
    images[9] = np.full((24, 24), np.nan)
    messages = []
    model, rows, skipped = rrfd.skip_unusable(
        rrfd.RRFDClassifier().fit, images, LABELS, report=messages.append
    )
    assert rows.tolist() == [0, 1, 3, 4, 5, 6, 7, 8, 10, 11]
    assert skipped[2].startswith(f"images[2] ({images[2]}) is empty")
    assert skipped[9].startswith("images[9] holds NaN")
    assert messages == list(skipped.values())
    expected = rrfd.RRFDClassifier().fit(IMAGES[rows], LABELS[rows])
    np.testing.assert_allclose(model.predict_proba(IMAGES), expected.predict_proba(IMAGES))


def test_an_image_that_only_the_model_refuses_is_named():
    model = rrfd.RRFDClassifier().fit(IMAGES, LABELS)
    labels, _, skipped = rrfd.skip_unusable(model.predict, [IMAGES[0], texture((24, 24, 5))])
    assert labels.tolist() == ["coarse"]
    assert skipped[1].startswith("images[1]") and "5 channels" in skipped[1]


def test_nothing_usable_is_an_error():
    with pytest.raises(rrfd.ImageError, match="None of the 2 images"):
        rrfd.skip_unusable(rrfd.describe, ["a.png", "b.png"])


@pytest.mark.parametrize("row", [0, 5, 11])
@pytest.mark.parametrize("fits", [False, True])
def test_the_rarer_channel_count_is_left_out_wherever_it_sorts(row, fits):
    images = list(IMAGES)
    images[row], images[3], images[4] = texture((24, 24, 5)), "missing.png", texture((24, 24, 3))
    work = (rrfd.RRFDClassifier().fit, images, LABELS) if fits else (rrfd.describe, images)
    messages = []
    _, rows, skipped = rrfd.skip_unusable(*work, report=messages.append)
    assert list(skipped) == sorted([3, row]) and len(rows) == 10
    assert skipped[row].startswith(f"images[{row}] has 5 channels, and 10 of the 11 images are")
    assert messages == [skipped[3], skipped[row]]


def test_grey_is_the_odd_one_among_bands():
    bands = texture((24, 24, 4))
    assert list(rrfd.skip_unusable(rrfd.describe, [IMAGES[0], bands, bands]).skipped) == [0]


def test_a_tie_between_band_counts_has_no_odd_one():
    with pytest.raises(rrfd.ImageError, match="differ"):
        rrfd.skip_unusable(rrfd.describe, [texture((24, 24, 4)), texture((24, 24, 5))])


def test_work_that_takes_each_image_alone_keeps_every_channel_count():
    images = [IMAGES[0], IMAGES[1], texture((24, 24, 5)), "missing.png"]
    outcome = rrfd.skip_unusable(lambda some: [rrfd.describe([one]) for one in some], images)
    assert list(outcome.skipped) == [3]


def test_a_mismatch_between_chunks_names_both_images():
    images = [IMAGES[0]] * 128 + [texture((24, 24, 5))]
    with pytest.raises(rrfd.ImageError, match=r"images\[0\] and images\[128\] differ"):
        rrfd.describe(images, n_jobs=1)
