import io
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
import reference
from matplotlib.figure import Figure
from matplotlib.text import Text
from panels import PANELS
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


def test_every_plot_with_a_main_panel_is_tested_in_given_axes():
    assert {draw.func.__name__ for draw, _ in PANELS} == set(rrfd.plot.__all__) - {"neighbours"}


@pytest.mark.parametrize("depth", [0, 1, 2], ids=["figure", "subfigure", "nested"])
@pytest.mark.parametrize(("draw", "text"), PANELS, ids=[draw.func.__name__ for draw, _ in PANELS])
def test_given_axes_are_drawn_in_and_their_neighbours_left_alone(draw, text, depth):
    figure = holder = Figure(figsize=(12, 4))
    for _ in range(depth):
        holder = holder.subfigures(2, 1, height_ratios=(9, 1))[0]
    left, ax, right = holder.subplots(1, 3)

    def neighbours():
        return [(a.get_position().bounds, a.axis(), len(a.get_children())) for a in (left, right)]

    before = neighbours()
    assert draw(ax=ax) is figure
    figure.savefig(io.BytesIO())
    assert text in [artist.get_text() for artist in ax.findobj(Text)]
    assert neighbours() == before
    assert holder.gca() is right
    assert not (holder.legends or holder.texts or plt.get_fignums())
    added = [axes for axes in figure.axes if axes not in (left, right)]
    assert all(left.bbox.x1 < axes.bbox.x0 < axes.bbox.x1 < right.bbox.x0 for axes in added)


def test_given_axes_need_no_pyplot():
    code = """if True:
        import io, sys
        from matplotlib.figure import Figure
        from panels import PANELS
        for draw, _ in PANELS:
            for holder in Figure(), Figure(layout="constrained").subfigures(1, 2)[1]:
                draw(ax=holder.subplots()).savefig(io.BytesIO())
        print("matplotlib.pyplot" in sys.modules)
    """
    said = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parent)
    assert said.strip() == b"False"


def test_without_axes_each_plot_makes_one_pyplot_figure():
    figures = [draw() for draw, _ in PANELS]
    assert figures == list(map(plt.figure, plt.get_fignums()))


def test_a_defect_on_a_long_strip_gets_its_outline():
    image, heat = np.zeros((16, 40_000), np.uint8), np.ones((16, 40_000))
    heat[6:10, 20_000:20_004] = 3
    (outline,) = rrfd.plot.heat_map(image, heat, threshold=2).axes[0].collections
    assert len(outline.get_paths()[0].vertices)
