"""Only the plugin needs napari or Qt. These tests run without either."""

import re
import subprocess
import sys
from pathlib import Path

import rrfd

PACKAGE = Path(rrfd.__file__).parent
GUI = re.compile(r"\b(napari|npe2|magicgui|superqt|qtpy|vispy|pyqt\d|pyside\d|qt)\b", re.I)
IMPORT_ALL = """
import importlib, pkgutil, sys, rrfd
for module in pkgutil.walk_packages(rrfd.__path__, "rrfd."):
    if not module.name.startswith(("rrfd._core.", "rrfd.__main__")):  # some may not run here
        importlib.import_module(module.name)
print(*sys.modules)
"""


def test_importing_every_other_module_loads_no_gui():
    loaded = subprocess.check_output([sys.executable, "-c", IMPORT_ALL], text=True).split()
    assert {"rrfd.plot", "rrfd._cli.main", "rrfd._estimators.segmenter"} <= set(loaded)
    assert [name for name in loaded if GUI.match(name) or "._napari" in name] == []


def test_no_other_source_names_a_gui():
    sources = [path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".pyi", ".pyx")]
    folders = {path.parent for path in sources if GUI.search(path.read_text("utf-8"))}
    assert folders == {PACKAGE / "_napari"}
