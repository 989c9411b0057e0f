"""The panel that keeps a map in step with the strokes."""

from typing import Any

import numpy as np
from magicgui.widgets import ComboBox
from napari import Viewer
from napari.layers import Image, Labels
from napari.utils.events import disconnect_events
from numpy.typing import NDArray
from qtpy.QtCore import QEvent, Qt, QTimer
from qtpy.QtWidgets import (
    QFileDialog,
    QFormLayout,
    QLabel,
    QMainWindow,
    QOpenGLWidget,
    QPushButton,
    QWidget,
)
from superqt.utils import create_worker

import rrfd

from .fitting import Snapshot, fit_and_map, snapshot_of
from .map_layer import MAPS, PLACEMENT, MapLayer

# Undo and redo only redraw the layer: that is set_data, or reload if napari slices in a thread.
_STROKE_EVENTS = ("paint", "set_data", "reload", "visible")


class PaintingWidget(QWidget):
    """Choose an image and strokes, see their map, and save its model. One fit runs at a time."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        self._layers, self._map = napari_viewer.layers, MapLayer(napari_viewer)
        self._followed: tuple[Any, Any] = None, None
        self._latest: Snapshot | None = None  # of the last fit begun; None once that is of no use
        self._fitting = self._looks_changed = False
        # napari announces a stroke before it writes it, and a removal before it has done them all.
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(self._update)
        # An undo in a hidden layer is not announced at all.
        self._while_hidden = QTimer(self, singleShot=True, interval=500)
        self._while_hidden.timeout.connect(self._update)
        self._layers.events.removing.connect(self._use_canvas_context)

        self.image = ComboBox(choices=lambda _: self._choices(Image))
        self.strokes = ComboBox(choices=lambda _: self._choices(Labels))
        self.save = QPushButton("Save model…", enabled=False)
        self.status = QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
        self.image.changed.connect(self._schedule)
        self.strokes.changed.connect(self._schedule)
        self.save.clicked.connect(self._save)
        self.setMinimumWidth(260)
        form = QFormLayout(self)
        form.addRow("image", self.image.native)
        form.addRow("strokes", self.strokes.native)
        form.addRow(self.save)
        form.addRow(self.status)

    def reset_choices(self) -> None:
        """napari calls this when the list of layers changes."""
        self.image.reset_choices()
        self.strokes.reset_choices()
        self._schedule()

    def changeEvent(self, event: QEvent) -> None:
        """napari opens a panel by giving it a parent, and closes it by taking that away."""
        if event.type() == QEvent.Type.ParentChange:
            self._schedule()
        super().changeEvent(event)

    def _use_canvas_context(self) -> None:
        """napari frees a removed layer in whatever OpenGL context is current, and in Qt's own
        that can crash the next drawing, which would lose the strokes."""
        window = self.parent()
        while window is not None and not isinstance(window, QMainWindow):
            window = window.parent()
        if window is not None:
            window.centralWidget().findChild(QOpenGLWidget).makeCurrent()

    def _choices(self, kind: type[Image | Labels]) -> list[tuple[str, Any]]:
        offered = (each for each in self._layers if isinstance(each, kind) and each not in MAPS)
        return [(layer.name, layer) for layer in offered]

    def _schedule(self) -> None:
        self._soon.start()

    def _start_afresh(self) -> None:
        self._latest = None
        self._schedule()

    def _restyle(self) -> None:
        self._looks_changed = True
        self._schedule()

    def _follow(self, image: Image | None, strokes: Labels | None) -> None:
        for layer in self._followed:
            if layer is not None:
                disconnect_events(layer.events, self)
        self._followed, self._latest = (image, strokes), None
        if image is None or strokes is None:
            return
        for layer in image, strokes:
            layer.events.data.connect(self._start_afresh)
            for name in (*PLACEMENT, "colormap"):
                getattr(layer.events, name).connect(self._restyle)
        for name in _STROKE_EVENTS:
            getattr(strokes.events, name).connect(self._schedule)

    def _update(self) -> None:
        """Catch up with the layers. This starts a fit only if the strokes differ from the last."""
        if self.parent() is None:
            self._follow(None, None)
            return
        chosen = self.image.value, self.strokes.value
        if chosen != self._followed:
            self._follow(*chosen)
            self._map.remove()
        if self.strokes.value is not None and not self.strokes.value.visible:
            self._while_hidden.start()
        try:
            snapshot = snapshot_of(*chosen)
        except ValueError as problem:
            self._latest = None
            self._show_problem(problem)
            return
        if self._looks_changed:
            self._looks_changed = False
            self._map.match(*chosen)
        self.save.setEnabled(self._map.segmenter is not None)
        same = self._latest is not None and np.array_equal(self._latest.strokes, snapshot.strokes)
        if not same and not self._fitting:
            self._latest, self._fitting = snapshot, True
            self.status.setText("Fitting…")
            outcomes = {"returned": self._finish, "errored": self._finish}
            create_worker(fit_and_map, snapshot, _connect=outcomes)

    def _finish(self, outcome: tuple[rrfd.Segmenter, NDArray[Any]] | Exception) -> None:
        self._update()  # the layers may have changed a moment ago
        self._fitting = False
        if self._latest is not None:
            if isinstance(outcome, Exception):
                self._show_problem(outcome)
            else:
                self._map.show(*outcome, *self._followed)
                self.status.setText(_summary(outcome[0]))
        self._update()

    def _show_problem(self, problem: Exception) -> None:
        self._map.remove()
        self.save.setEnabled(False)
        self.status.setText(str(problem) or repr(problem))

    def _save(self) -> None:
        path, _ = QFileDialog.getSaveFileName(self, "Save model", "phases.rrfd", "rrfd (*.rrfd)")
        if not path or self._map.segmenter is None:  # a fit may have failed behind the dialog
            return
        try:
            rrfd.save(self._map.segmenter, path)
        except FileExistsError:
            self.status.setText(f"Not saved: {path} is not a model. Choose another name.")
        except OSError as error:
            self.status.setText(f"Not saved: {error}")
        else:
            self.status.setText(f"Saved {path}")


def _summary(segmenter: rrfd.Segmenter) -> str:
    classes, score = f"{len(segmenter.classes_)} classes.", segmenter.held_out_score_
    if np.isnan(score):
        return f"{classes} Paint more strokes of each to get a score."
    return f"{classes} Mean IoU on held-out strokes: {score:.2f}."
