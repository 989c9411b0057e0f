"""``rrfd demo``: its results, its material and its figure."""

import importlib.metadata
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from rrfd._cli.demonstration import material
from rrfd._cli.main import main
from rrfd.demo import photographs

RELEASED_KEYS = ["data", "method", "training_images", "test_images", "accuracy"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("method", "least"), [("auto", 0.95), ("paper", 0.4)])
def test_all_three_jobs_succeed_and_nothing_is_written(method, least):
    # matplotlib is only for --plot
    code = "import sys; sys.modules['matplotlib'] = None; import rrfd.__main__"
    words = [sys.executable, "-c", code, "demo", "--method", method, "--json"]
    result = json.loads(subprocess.check_output(words))
    assert list(result)[:5] == RELEASED_KEYS
    assert (result["method"], result["training_images"], result["test_images"]) == (method, 15, 150)
    assert result["accuracy"] > least
    assert result["map_mean_iou"] > 0.8
    assert result["inspection_auroc"] > 0.9
    assert result["inspection_recall"] > 0.6 and result["inspection_false_alarms"] < 0.25
    assert os.listdir() == []


def test_the_photographs_ship_with_scikit_image():
    installed = {file.as_posix() for file in importlib.metadata.files("scikit-image")}
    assert {f"skimage/data/{name}.png" for name in photographs()} <= installed


@pytest.mark.parametrize("half", [0, 1])
def test_material_comes_from_its_own_half(monkeypatch, half):
    halves = np.repeat(np.uint8([0, 1]), 256 * 512).reshape(512, 512)
    monkeypatch.setattr(material, "photographs", lambda: dict.fromkeys(photographs(), halves))
    assert (material.mosaic(half)[0] == half).all()
    assert (material.good_parts(half) == half).all()


def test_strokes_lie_within_their_classes():
    classes = material.mosaic(0)[1]
    strokes = material.strokes_on(classes, 4)
    assert set(np.unique(strokes)) == {0, 1, 2, 3}
    assert (strokes == classes)[strokes > 0].all()


def test_the_figure_replaces_only_its_own_kind(capsys):
    Image.new("L", (8, 8)).save("jobs.png")
    assert main(["demo", "--plot", "jobs.png"]) == 1
    assert "--force" in capsys.readouterr().err
    assert main(["demo", "--plot", "jobs.png", "--force"]) == 0
    assert main(["demo", "--plot", "jobs.png", "--method", "paper"]) == 0
    with Image.open("jobs.png") as figure:
        colourful = np.ptp(np.asarray(figure.convert("RGB")), axis=2) > 60
    answers = np.array_split(colourful[len(colourful) // 2 :], 3, axis=1)
    assert all(panel.mean() > 0.01 for panel in answers)
