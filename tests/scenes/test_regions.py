"""The regions of a label image."""

import numpy as np
import pytest
from textures import assert_alike, disc, texture

import rrfd


def test_a_label_image_gives_a_descriptor_a_region():
    image, labels = texture((60, 80, 3)), np.zeros((60, 80), np.int64)
    labels[disc((60, 80))], labels[:12, :15] = 2**40, 7
    ids, got = rrfd.describe_regions(image, labels, angle_step=45)
    assert ids.tolist() == [7, 2**40]
    assert_alike(got, rrfd.describe([image, image], 45, masks=[labels == i for i in ids]), 0)
    labels[59, 79] = 9
    with pytest.raises(rrfd.ImageError, match="region 9 of image is 1 × 1"):
        rrfd.describe_regions(image, labels)
