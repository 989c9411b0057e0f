"""Every snippet of the manual runs, and so does every example and docstring."""

import doctest
import inspect
import os
import pkgutil
import re
import runpy
import shlex
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from PIL import Image
from public import public_names
from textures import write_folder

import rrfd
from rrfd._cli.main import main
from rrfd.demo import views

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MODULES = [m.name for m in pkgutil.walk_packages(rrfd.__path__, "rrfd.") if "__" not in m.name]
MODULES = [name for name in MODULES if not name.startswith("rrfd._core.")]  # some may not run here


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """The files that the manual speaks of."""
    images, labels = views(10, 0)
    write_folder(tmp_path / "textures", images, labels)
    rows = [f"{p.relative_to(tmp_path)},{p.parent.name}" for p in tmp_path.glob("textures/*/*")]
    (tmp_path / "labels.csv").write_text("\n".join(["file,label", *sorted(rows)]))
    Image.fromarray(images[0]).save(tmp_path / "photo.png")
    Image.fromarray(np.block([[*images[:30:8]], [*images[1:30:8]]])).save(tmp_path / "scene.png")
    gravel = [image for image, label in zip(images, labels, strict=True) if label == "gravel"]
    write_folder(tmp_path / "parts" / "train", gravel[:7], ["good"] * 7)
    write_folder(tmp_path / "parts" / "test", [*gravel[7:], images[0]], ["good"] * 3 + ["other"])
    write_folder(tmp_path / "new", *views(2, 1))
    with Image.open(tmp_path / "scene.png") as scene:
        scene.save(tmp_path / "scene.tif")
    strokes = np.zeros(np.multiply(images[0].shape, (2, 4)), np.uint8)
    strokes[40:45, 20:70], strokes[40:45, -70:-20] = 1, 2
    Image.fromarray(strokes).save(tmp_path / "strokes.png")
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=os.path.basename)
def test_snippets_run_and_links_lead_somewhere(workspace, capsys, page):
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", text, re.M | re.S):
        if language == "python":
            exec(compile(code, str(page), "exec"), namespace)
        for line in re.findall(r"^rrfd (.*)", code, re.M) if language == "sh" else []:
            command, _, redirected = line.partition(" > ")
            capsys.readouterr()
            assert main(shlex.split(command, comments=True)) in (0, 3), line  # 3 is for defects
            assert capsys.readouterr().out or not redirected, line
    for link in re.findall(r"\]\((?!http|#)([^)#]+)", text):
        assert (page.parent / link).exists(), link


def test_the_overview_lists_the_public_names_and_no_others():
    overview = (ROOT / "docs" / "api.md").read_text("utf-8")
    public = public_names()
    modules = {"rrfd"} | {name for name, thing in public.items() if inspect.ismodule(thing)}
    expected = {name for name in public if name.rpartition(".")[0] in modules} - modules
    assert set(re.findall(r"`(rrfd\.[\w.]+)`", overview)) == expected


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=os.path.basename)
def test_examples(workspace, monkeypatch, capsys, request, script):
    words = []
    if script.stem == "map_land_cover":
        folder = request.getfixturevalue("data") / "landsat"
        words = [folder / "landsat_multiband.tif", folder / "landsat96_polygons.shp", "id"]
    monkeypatch.setattr("sys.argv", list(map(str, [script, *words])))
    runpy.run_path(str(script), run_name="__main__")
    assert float(re.findall(r"\d\.\d+", capsys.readouterr().out)[-1]) > 0.8  # each ends on a score


@pytest.mark.parametrize("name", MODULES)
def test_docstrings(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    assert not doctest.testmod(import_module(name), extraglobs={"np": np, "rrfd": rrfd}).failed


def test_the_docstrings_of_every_layer_are_reached():
    finder = doctest.DocTestFinder()
    found = {t.name for name in MODULES for t in finder.find(import_module(name)) if t.examples}
    assert {"rrfd._features.describing.describe", "rrfd.paper.paper_classifier"} <= found
