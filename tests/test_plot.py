import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
import reference
from matplotlib.text import Text
from scipy.spatial.distance import pdist
from textures import labelled, mosaic, texture

import rrfd
from rrfd._features.settings import Settings
from rrfd._io.sources import source
from rrfd._radon.key_contents import key_pairs, recovered_image

IMAGE = texture((30, 40, 3))
AWKWARD = np.array([r"$\broken{$", "_hidden", "a_b^c%"])


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def drawn_text(figure):
    figure.savefig(io.BytesIO())
    return "\n".join(text.get_text() for text in figure.findobj(Text))


def test_a_keys_pairs_have_its_moments():
    pairs = key_pairs(source(IMAGE), 60, Settings())
    counts, means, _ = reference.describe(IMAGE)
    assert len(pairs) == counts[60]
    np.testing.assert_allclose(pairs.mean(axis=0), means[60], 1e-5)


def test_a_recovered_image_resembles_its_source():
    y, x = np.indices((40, 60))
    blob = np.exp(-((x - 40) ** 2 + (y - 12) ** 2) / 200)
    recovered = recovered_image(source(blob), 54, Settings())
    assert np.corrcoef(recovered.ravel(), blob.ravel())[0, 1] > 0.9


def test_the_papers_figures():
    mesh = rrfd.plot.sinogram(IMAGE).axes[1].collections[0]
    np.testing.assert_allclose(mesh.get_array(), rrfd.radon(IMAGE).mean(axis=2))
    assert "key 60" in drawn_text(rrfd.plot.key_image(IMAGE, 60))
    histogram = rrfd.plot.key_histogram(IMAGE, 60).axes[0].collections[0]
    assert histogram.get_array().sum() == rrfd.describe([IMAGE]).counts[0, 60]
    curve = rrfd.plot.accuracy_by_angle_step(*labelled(4, (24, 24, 3)), (30, 90), (2,), 2)
    assert curve.axes[0].lines[0].get_xdata().tolist() == [30, 90]
    with pytest.raises(ValueError, match="0 to 109"):
        rrfd.plot.key_image(IMAGE, 110)


def test_labels_are_drawn_as_text():
    image, truth = mosaic()
    for figure in (
        rrfd.plot.confusion([IMAGE] * 3, AWKWARD, AWKWARD[[1, 1, 0]]),
        rrfd.plot.confusion([IMAGE] * 3, AWKWARD, AWKWARD),
        rrfd.plot.neighbours(IMAGE, [IMAGE] * 3, [0, 1, 2], AWKWARD),
        rrfd.plot.texture_map(image, AWKWARD[truth]),
        rrfd.plot.texture_map(image, np.ma.array(truth, mask=image > 200), AWKWARD),
    ):
        assert all(label in drawn_text(figure) for label in AWKWARD)


def test_labels_are_compared_as_values_and_maps_come_in_any_form():
    assert "100.0% right" in drawn_text(rrfd.plot.confusion([IMAGE] * 2, [2, 10], [2.0, 10.0]))
    image, truth = mosaic()
    for labels in (np.eye(3)[truth], AWKWARD[truth]):
        assert AWKWARD[2] in drawn_text(rrfd.plot.texture_map(image, labels, AWKWARD))
    with pytest.raises(ValueError, match="but the image is"):
        rrfd.plot.texture_map(image, truth[1:])


@pytest.mark.parametrize(
    ("style", "count", "least_gap"),
    [("grayscale", 6, 0.2), ("bmh", 10, 0.2), ("default", 30, 0.2), ("default", 300, 0.08)],
)
def test_each_class_has_its_own_colour(style, count, least_gap):
    numbers = np.arange(1200).reshape(30, 40) % count
    with plt.style.context(style):
        figure = rrfd.plot.texture_map(IMAGE, numbers)
    colours = np.array([patch.get_facecolor()[:3] for patch in figure.legends[0].get_patches()])
    assert pdist(colours).min() > least_gap
    np.testing.assert_array_equal(figure.axes[1].images[1].get_array()[..., :3], colours[numbers])
