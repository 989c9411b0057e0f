"""Fourth channels and bare 3-D arrays, which only a training set or a model can interpret."""

import numpy as np
import pytest
from textures import as_bytes, disc, labelled, texture

import rrfd
from rrfd import RRFDClassifier, RRFDTransformer, TextureIndex
from rrfd.evaluation import Evaluation

IMAGES, LABELS = labelled(4, (32, 32, 3))
INSIDE = disc((32, 32), 0.55)
ESTIMATORS = {
    RRFDClassifier: "predict_proba",
    RRFDTransformer: "transform",
    TextureIndex: "kneighbors",
    rrfd.paper_classifier: "decision_function",
}


def with_fourth(images, band):
    return [
        np.dstack([image, np.broadcast_to(band, (32, 32)).astype(image.dtype)]) for image in images
    ]


@pytest.mark.parametrize("wrap", [list, np.array, iter])
@pytest.mark.parametrize("make", ESTIMATORS)
def test_a_fourth_channel_that_is_on_or_off_is_a_mask_and_stays_one(tmp_path, make, wrap):
    bands = [np.full((32, 32), 255), 255 * INSIDE]
    rgba = [*with_fourth(IMAGES[:6], bands[0]), *with_fourth(IMAGES[6:], bands[1])]
    masked = [np.ma.array(x[..., :3], mask=x[..., [3, 3, 3]] == 0) for x in rgba]
    rrfd.save(make().fit(wrap(rgba), LABELS), tmp_path / "model")
    answer = getattr(rrfd.load(tmp_path / "model"), ESTIMATORS[make])
    expected = getattr(make().fit(masked, LABELS), ESTIMATORS[make])(masked)
    for images in (rgba, masked):
        np.testing.assert_allclose(answer(images), expected, atol=1e-4)


def test_alpha_reaches_files_maps_and_evaluation(tmp_path):
    rgba = with_fourth(IMAGES.astype(np.uint16), 65535 * INSIDE)
    paths = [tmp_path / f"{i}.npy" for i in range(12)]
    for path, image in zip(paths, rgba, strict=True):
        np.save(path, image)
    model = RRFDClassifier().fit(paths, LABELS)
    np.testing.assert_array_equal(model.predict_map(rgba[0], 16).mask, ~INSIDE)
    assert Evaluation(rgba, LABELS).descriptors.channels == 3


@pytest.mark.parametrize("bands", ["empty", "one saturated", "one empty", "floats"])
def test_any_other_fourth_channel_is_data(bands):
    images = {
        "empty": with_fourth(IMAGES, 0),
        "one saturated": with_fourth(IMAGES[:1], 255)
        + with_fourth(IMAGES[1:], as_bytes(texture((32, 32)))),
        "one empty": with_fourth(IMAGES[1:], 255) + with_fourth(IMAGES[:1], 0),
        "floats": with_fourth(IMAGES / 255, 1),
    }[bands]
    transformer = RRFDTransformer().fit(images)
    assert "local__one__colour3" in transformer.get_feature_names_out()
    assert transformer.transform(with_fourth(IMAGES[:1], 255)).shape[1] > 434


@pytest.mark.parametrize("make", ESTIMATORS)
@pytest.mark.parametrize(("channels", "axis"), [(3, 0), (9, 0), (9, 2)])
def test_an_array_that_could_be_one_image_is_refused(make, channels, axis):
    images, labels = labelled(2, (16, 16, channels))
    answer = getattr(make().fit(images, labels), ESTIMATORS[make])
    with pytest.raises(rrfd.ImageError, match=f"could be one image of {channels} channels"):
        answer(np.moveaxis(images[0], 2, axis))


def test_grey_stacks_that_are_not_ambiguous_are_taken():
    stack = IMAGES[..., 0]
    assert len(RRFDClassifier().fit(IMAGES, LABELS).predict(stack[:4])) == 4
    assert len(RRFDClassifier().fit(stack, LABELS).predict(stack[:1])) == 1
