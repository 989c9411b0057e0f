"""The plugin in the real viewer. ci/test_napari.sh gives these tests napari and a display."""

import os
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
from PIL import Image
from textures import mosaic
from textures import strokes as strokes_of

import rrfd
from rrfd._cli.main import main

if sys.platform == "linux" and not os.environ.get("DISPLAY"):
    pytest.skip("Qt aborts without a display; use xvfb-run", allow_module_level=True)
os.environ["NAPARI_CONFIG"] = ""  # neither read nor write the user's settings
napari = pytest.importorskip("napari")
pytest.importorskip("pytestqt")

from qtpy.QtCore import QEvent, QPoint, Qt, QThreadPool  # noqa: E402
from qtpy.QtGui import QOpenGLContext  # noqa: E402
from qtpy.QtWidgets import QApplication, QFileDialog  # noqa: E402

from rrfd._napari import widget  # noqa: E402

IMAGE, TRUTH = mosaic((128, 160))
TRUTH = (TRUTH + 1).astype(np.uint8)
STROKES = strokes_of(TRUTH, 3)
RGB = np.dstack([IMAGE, IMAGE[::-1], 255 - IMAGE])
LEFT = Qt.MouseButton.LeftButton


def map_of(strokes, image=IMAGE):
    return rrfd.Segmenter().fit([image], [strokes]).predict_map(image)


@pytest.fixture
def fits(monkeypatch):
    """The strokes and the thread of each fit. While the gate is closed, a fit waits."""
    fits = SimpleNamespace(strokes=[], threads=[], gate=threading.Event())
    fit_and_map = widget.fit_and_map

    def gated(snapshot):
        fits.strokes.append(snapshot.strokes)
        fits.threads.append(threading.current_thread())
        assert fits.gate.wait(60)
        return fit_and_map(snapshot)

    monkeypatch.setattr(widget, "fit_and_map", gated)
    fits.gate.set()
    yield fits
    fits.gate.set()
    QThreadPool.globalInstance().waitForDone()


class Painter:
    """Someone at a viewer with the plugin open."""

    def __init__(self, qtbot, fits, monkeypatch):
        self.qtbot, self.fits, self.monkeypatch = qtbot, fits, monkeypatch
        self.viewer = napari.Viewer()
        self.layers = self.viewer.layers
        self.open_panel()

    def open_panel(self):
        self.dock, self.panel = self.viewer.window.add_plugin_dock_widget("rrfd")

    def open(self, image=IMAGE, strokes=STROKES, **placement):
        self.image = self.viewer.add_image(image, name="scene", **placement)
        self.strokes = self.viewer.add_labels(strokes.copy(), name="strokes", **placement)
        self.wait()

    def wait(self):
        self.fits.gate.set()
        self.qtbot.waitUntil(
            lambda: not self.panel._soon.isActive() and not self.panel._fitting, timeout=60_000
        )

    def begin_a_slow_fit(self):
        begun = len(self.fits.strokes)
        self.fits.gate.clear()
        self.strokes.paint((5, 5), 4)
        self.qtbot.waitUntil(lambda: len(self.fits.strokes) > begun)

    def move_to(self, y, x, button=None):
        """Send the canvas real mouse events, at a pixel of the image."""
        canvas = self.viewer.window._qt_viewer.canvas
        visual = canvas.layer_to_visual[self.image].node
        place = visual.get_transform("visual", "canvas").map([x + 0.5, y + 0.5])
        point = QPoint(*np.rint(place[:2] / place[3]).astype(int).tolist())
        self.qtbot.mouseMove(canvas.native, point)
        if button is not None:
            button(canvas.native, LEFT, pos=point)
        self.qtbot.wait(50)  # napari drops moves that come too fast

    def save(self, path):
        self.monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(path), ""))
        self.qtbot.mouseClick(self.panel.save, LEFT)

    @property
    def names(self):
        return [layer.name for layer in self.layers]

    @property
    def map(self):
        return self.layers["scene map"]

    @property
    def status(self):
        return self.panel.status.text()

    def assert_up_to_date(self):
        self.wait()
        np.testing.assert_array_equal(self.map.data, map_of(self.strokes.data, self.image.data))


@pytest.fixture
def user(qtbot, fits, monkeypatch):
    painter = Painter(qtbot, fits, monkeypatch)
    yield painter
    if painter.viewer is not None:
        painter.viewer.close()


def test_strokes_made_with_the_mouse_give_a_map(user, qtbot):
    user.viewer.add_image(IMAGE, name="scene", scale=(0.5, 0.5), translate=(7, -30))
    user.viewer.window._qt_viewer.layerButtons.newLabelsButton.click()
    user.image, user.strokes = user.layers
    user.strokes.mode, user.strokes.brush_size = "paint", 6
    for number, x in (1, 20), (2, 82):
        user.strokes.selected_label = number
        user.move_to(15, x, qtbot.mousePress)
        user.move_to(60, x)
        user.fits.gate.clear()
        user.move_to(60, x, qtbot.mouseRelease)
    user.strokes.selected_label = 3
    user.move_to(45, 130, qtbot.mousePress)
    user.move_to(60, 130)
    assert "scene map" not in user.names
    user.wait()  # the first map arrives in the middle of this stroke
    assert "scene map" in user.names
    user.move_to(85, 130)
    user.move_to(85, 130, qtbot.mouseRelease)
    user.assert_up_to_date()
    assert user.strokes.data[[40, 40, 50, 80], [20, 82, 130, 130]].tolist() == [1, 2, 3, 3]
    assert (user.map.data == TRUTH).mean() > 0.75
    assert (user.layers.selection.active, user.strokes.mode) == (user.strokes, "paint")
    assert threading.main_thread() not in user.fits.threads


@pytest.mark.parametrize("slice_in_thread", [False, True])
def test_every_kind_of_edit_updates_the_map(user, monkeypatch, slice_in_thread):
    monkeypatch.setattr(napari.settings.get_settings().experimental, "async_", slice_in_thread)
    user.open()
    layer, painted = user.strokes, tuple(np.argwhere(STROKES == 1)[0])
    edits = [
        lambda: layer.paint((5, 5), 4),
        lambda: layer.fill((5, 5), 44),
        lambda: layer.paint(painted, 0),
        layer.undo,
        layer.redo,
        lambda: layer.data_setitem((np.arange(20), np.full(20, 150)), 7),
        lambda: setattr(layer, "data", STROKES * np.int32(1000)),
        lambda: setattr(user.image, "data", IMAGE[::-1]),
    ]
    for count, edit in enumerate(edits, 2):
        edit()
        user.assert_up_to_date()
        assert len(user.fits.strokes) == count
    assert user.names == ["scene", "scene map", "strokes"]


def test_an_undo_in_hidden_strokes_updates_the_map(user, qtbot):
    user.open()
    user.begin_a_slow_fit()
    user.strokes.visible = False
    user.wait()
    user.strokes.undo()
    qtbot.waitUntil(lambda: len(user.fits.strokes) == 3)
    user.assert_up_to_date()


def test_strokes_during_a_fit_lead_to_one_more_on_the_latest(user, qtbot):
    user.open()
    user.begin_a_slow_fit()
    first = user.strokes.data.copy()
    for y in 30, 60, 90:
        user.strokes.paint((y, 5), 4)
        qtbot.wait(5)
    user.assert_up_to_date()
    np.testing.assert_array_equal(user.fits.strokes, [STROKES, first, user.strokes.data])


def test_the_map_follows_the_images_place_and_the_strokes_colours_with_no_refit(user):
    user.open(scale=(2, 3), translate=(10, -5), rotate=30, units="um")
    for colours in lambda: None, user.strokes.new_colormap:
        colours()
        expected = [user.strokes.get_color(number) for number in (1, 2, 3)]
        user.strokes.show_selected_label = True
        user.image.translate = user.strokes.translate = user.image.translate + 4
        user.wait()
        np.testing.assert_allclose(user.map.colormap.map(np.uint8([1, 2, 3])), expected)
        np.testing.assert_allclose(user.map.data_to_world((9, 5)), user.image.data_to_world((9, 5)))
        user.strokes.show_selected_label = False
    user.strokes.colormap = {None: "blue", 0: "transparent", 1: "red"}
    user.strokes.name, user.image.name = "mine", "renamed"
    user.wait()
    assert user.map.get_color(1).tolist() == [1, 0, 0, 1]
    assert user.map.units == user.image.units
    assert len(user.fits.strokes) == 1


def test_a_map_is_never_offered_as_strokes(user):
    user.open()
    assert user.panel.strokes.choices == (user.strokes,)
    user.dock.destroyOnClose()
    user.open_panel()
    user.wait()
    assert user.panel.strokes.choices == (user.strokes,)


def test_a_users_layers_are_never_overwritten(user):
    user.open(strokes=STROKES * 0)
    namesake = user.viewer.add_labels(TRUTH.copy(), name="scene map")
    user.strokes.data = STROKES.copy()
    user.wait()
    retouched = user.layers["scene map [1]"]
    retouched.paint((5, 5), 9)
    kept = retouched.data.copy()
    user.strokes.paint((5, 5), 4)
    user.wait()
    np.testing.assert_array_equal(namesake.data, TRUTH)
    np.testing.assert_array_equal(retouched.data, kept)
    np.testing.assert_array_equal(user.layers["scene map [2]"].data, map_of(user.strokes.data))


def test_a_deleted_map_comes_back_with_the_next_stroke(user):
    user.open()
    user.layers.remove(user.map)
    user.wait()
    assert (user.names, user.panel.save.isEnabled()) == (["scene", "strokes"], False)
    user.strokes.paint((5, 5), 4)
    user.assert_up_to_date()


@pytest.mark.parametrize(
    ("image", "strokes", "words"),
    [
        (IMAGE, STROKES * 0, "at least two classes"),
        (IMAGE, STROKES.clip(0, 1), "at least two classes"),
        (IMAGE, STROKES[:100], "is 100 × 160 pixels and 'scene' is 128 × 160"),
        (np.stack([IMAGE] * 5), np.stack([STROKES] * 5), "'scene' is a stack"),
        (IMAGE, np.stack([STROKES] * 5), "'strokes' is a stack"),
        ([IMAGE, IMAGE[::2, ::2]], STROKES, "'scene' is multiscale"),
        (IMAGE[:6], TRUTH[:6], "each side must be at least 8"),
    ],
)
def test_what_cannot_be_mapped_gets_a_status_line(user, image, strokes, words):
    assert user.names == []
    user.open(image, strokes)
    assert words in user.status
    assert (user.names, user.panel.save.isEnabled()) == (["scene", "strokes"], False)
    assert len(user.fits.strokes) <= 1


def test_strokes_that_lie_elsewhere_are_not_learnt_from(user):
    user.open()
    user.image.scale = 2, 2
    user.wait()
    assert "does not lie on" in user.status
    assert (user.names, user.layers.selection.active) == (["scene", "strokes"], user.strokes)
    user.strokes.scale = 2, 2
    user.assert_up_to_date()


def test_one_image_after_another_is_freed_in_the_canvas_context(user, qtbot):
    canvas, contexts = user.viewer.window._qt_viewer.canvas.native, []
    user.layers.events.removed.connect(lambda: contexts.append(QOpenGLContext.currentContext()))
    for _ in range(2):
        user.open()
        user.assert_up_to_date()
        qtbot.wait(50)
        canvas.doneCurrent()
        user.layers.clear()
    assert contexts == [canvas.context()] * 6


def swap_strokes(user):
    user.panel.strokes.value = user.viewer.add_labels(STROKES * 0)


def swap_image(user):
    user.panel.image.value = user.viewer.add_image(IMAGE[:50])


MID_FIT = {
    "remove the image": lambda user: user.layers.remove(user.image),
    "remove the strokes": lambda user: user.layers.remove(user.strokes),
    "remove all": lambda user: user.layers.clear(),
    "swap the strokes": swap_strokes,
    "swap the image": swap_image,
    "replace the pixels": lambda user: setattr(user.image, "data", IMAGE[:50]),
    "erase a class": lambda user: user.strokes.undo(),
    "close the panel": lambda user: user.dock.destroyOnClose(),
}


@pytest.mark.parametrize("change", MID_FIT)
def test_no_stale_map_appears(user, change):
    user.open(strokes=STROKES.clip(0, 1))
    user.begin_a_slow_fit()
    MID_FIT[change](user)
    added = []
    user.layers.events.inserted.connect(lambda event: added.append(event.value))
    user.wait()
    assert (added, len(user.fits.strokes)) == ([], 1)


def test_an_image_swapped_in_mid_fit_gets_its_own_map(user):
    user.open()
    user.begin_a_slow_fit()
    user.panel.image.value = user.viewer.add_image(RGB, name="other")
    user.wait()
    assert "scene map" not in user.names
    np.testing.assert_array_equal(user.layers["other map"].data, map_of(user.strokes.data, RGB))


def test_a_closed_panel_leaves_its_map_and_fits_no_more(user):
    user.open()
    user.dock.destroyOnClose()
    user.strokes.paint((5, 5), 4)
    user.wait()
    np.testing.assert_array_equal(user.map.data, map_of(STROKES))
    assert len(user.fits.strokes) == 1


def test_the_viewer_may_close_in_mid_fit(user, qtbot):
    user.open()
    user.begin_a_slow_fit()
    with qtbot.waitSignal(user.panel.destroyed):
        user.viewer.close()
        user.viewer = None
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    with qtbot.captureExceptions() as errors:
        user.fits.gate.set()
        QThreadPool.globalInstance().waitForDone()
        user.strokes.paint((50, 5), 4)
        qtbot.wait(20)
    assert (errors, user.names) == ([], [])


def with_alpha(inside):
    alpha = np.full_like(IMAGE, inside)
    alpha[-10:] = 0
    return np.dstack([RGB, alpha])


FILES = {
    "grey.png": IMAGE,
    "rgb.png": RGB,
    "rgb.jpg": RGB,
    "opaque.png": np.dstack([RGB, np.full_like(IMAGE, 255)]),
    "cut-out.png": with_alpha(255),
    "translucent.png": with_alpha(200),
    "deep.png": IMAGE * np.uint16(200),
    "deep.tif": RGB * np.uint16(200),
    "float.tif": IMAGE / np.float32(255),
}


@pytest.mark.parametrize("name", FILES)
def test_the_command_line_gives_the_same_map_from_what_was_saved(user, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    if name.endswith(".tif"):
        tifffile.imwrite(name, FILES[name])
    else:
        Image.fromarray(FILES[name]).save(name)
    user.viewer.open(name, name="scene")
    user.viewer.add_labels(STROKES.copy())
    user.wait()
    user.save("saved.rrfd")
    assert user.status == "Saved saved.rrfd"
    assert user.layers.save("strokes.tif", selected=True)  # as the File menu does
    assert main(["train", name, "--labels", "strokes.tif", "-o", "trained.rrfd"]) == 0
    inside = FILES[name][..., 3] > 0 if FILES[name].shape[2:] == (4,) else TRUTH > 0
    np.testing.assert_array_equal(user.map.data > 0, inside)
    for model in "saved", "trained":
        assert main(["segment", name, "--model", f"{model}.rrfd", "-o", f"{model}.tif"]) == 0
        found = tifffile.imread(f"{model}.tif")
        np.testing.assert_array_equal(found[inside], user.map.data[inside])


def test_a_model_painted_on_a_min_is_white_file_maps_that_file(user, tmp_path):
    lighter = IMAGE // 2 + 40 * TRUTH  # so that the negative would get another map
    tifffile.imwrite(path := tmp_path / "gel.tif", lighter, photometric="miniswhite")
    user.viewer.open(path, name="scene")
    user.viewer.add_labels(STROKES.copy())
    user.wait()
    user.save(tmp_path / "m.rrfd")
    np.testing.assert_array_equal(rrfd.load(tmp_path / "m.rrfd").predict_map(path), user.map.data)


def test_saving_in_mid_fit_saves_the_map_on_show(user, tmp_path):
    user.open()
    user.begin_a_slow_fit()
    user.fits.gate.set()
    QThreadPool.globalInstance().waitForDone()  # fitted, and not yet shown
    user.save(tmp_path / "model.rrfd")
    np.testing.assert_array_equal(
        rrfd.load(tmp_path / "model.rrfd").predict_map(IMAGE), map_of(STROKES)
    )


def test_a_save_that_fails_says_so_and_loses_nothing(user, tmp_path):
    user.open()
    (tmp_path / "notes").write_text("mine")
    for path in tmp_path / "notes", tmp_path / "notes" / "model.rrfd":
        user.save(path)
        assert user.status.startswith("Not saved")
    assert (tmp_path / "notes").read_text() == "mine"
