"""Photograph the napari plugin at work on the strokes of examples/paint_tissue.py.

xvfb-run --server-args="-screen 0 1600x1000x24" python docs/figures/draw_napari.py
"""

import os
import runpy
import tempfile
from contextlib import chdir
from pathlib import Path

os.environ.update(NAPARI_CONFIG="", MPLBACKEND="Agg")  # napari's default look

import napari
from PIL import Image
from qtpy.QtCore import QTimer

HERE = Path(__file__).resolve().parent

with tempfile.TemporaryDirectory() as folder, chdir(folder):
    example = runpy.run_path(str(HERE.parents[1] / "examples" / "paint_tissue.py"))

viewer = napari.Viewer()
viewer.window.resize(1280, 760)
viewer.add_image(example["image"], name="colon")
colours = {None: "transparent", 1: "#1f77b4", 2: "#ff7f0e", 3: "#2ca02c"}
strokes = viewer.add_labels(example["strokes"].copy(), name="strokes", colormap=colours, opacity=1)
strokes.mode = "paint"
viewer.window.add_plugin_dock_widget("rrfd")


def photograph():
    viewer.reset_view()
    screen = Image.fromarray(viewer.screenshot(canvas_only=False, flash=False))
    screen.convert("RGB").save(HERE / "napari.jpg", quality=85)
    viewer.close()


viewer.layers.events.inserted.connect(lambda: QTimer.singleShot(1000, photograph))
napari.run()
