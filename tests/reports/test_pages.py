"""Each command's report, as a user asks for it and as a browser shows it."""

import json
import os
import re
import shutil
import subprocess
import sys
from html import unescape
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from textures import as_bytes, flawed, labelled, mosaic, strokes, texture, write_folder

import rrfd
from rrfd._cli.main import main
from rrfd._io.sources import source
from rrfd._reports.audit import write_audit_report
from rrfd._reports.cases import Album
from rrfd._reports.page import Page
from rrfd.evaluation import Audit

IMAGES, LABELS = labelled(8, (48, 48))
SAVED = Path(__file__).parents[1] / "saved"
MARKUP = "<img src=x onerror=alert(1)>{{7*7}}\"'&amp;"
COMMANDS = [
    "evaluate set --splits 2",
    "evaluate set --leave-one-out",
    "evaluate set --splits 1 --method paper --sigma median",
    "evaluate set --model auto.rrfd",
    "evaluate set --model paper.rrfd",
    "evaluate parts --model detector.rrfd",
    "evaluate scenes --model phases.rrfd",
    "inspect detector.rrfd parts",
    "inspect detector.rrfd parts --maps heat",
    "segment scenes/a.png --model phases.rrfd",
    "segment scenes/a.png --model auto.rrfd -o map.tif",
    "segment stack.tif --stack -n 3",
]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Among much else, a set in which the coarse image "stray.png" is labelled fine."""
    root = tmp_path_factory.mktemp("made")
    write_folder(root / "set", IMAGES, LABELS)
    Image.fromarray(as_bytes(texture((48, 48), 99, 3))).save(root / "set/fine/stray.png")
    training = labelled(5, (48, 48), seed=1)
    write_folder(root / "taught", *training)
    rrfd.save(rrfd.RRFDClassifier().fit(*training), root / "auto.rrfd")
    rrfd.save(rrfd.paper_classifier("median").fit(*training), root / "paper.rrfd")
    parts = [as_bytes(texture((128, 128), seed)) for seed in range(14)]
    rrfd.save(rrfd.DefectDetector(0.001).fit(parts[3:]), root / "detector.rrfd")
    parts[2] = flawed(parts[2], "pinhole")[0]
    write_folder(root / "parts", parts[:3], ["good", "good", "hole"])
    image, truth = mosaic()
    rrfd.save(rrfd.Segmenter().fit(image, strokes(truth + 1, 3)), root / "phases.rrfd")
    (root / "scenes").mkdir()
    Image.fromarray(image).save(root / "scenes/a.png")
    Image.fromarray(as_bytes(truth + 1)).save(root / "scenes/a_mask.png")
    tifffile.imwrite(root / "stack.tif", [image, image[::-1]], photometric="minisblack")
    return root


@pytest.fixture(autouse=True)
def _files(made, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made, tmp_path / "work"))


def report(words, codes=(0, 3)):
    assert main([*words.split(), "--report", "r.html"]) in codes
    return Path("r.html").read_text("utf-8")


def pictured(html):
    """The names of the pictures on each card."""
    cards = re.findall(r"<article.*?</article>", html, re.S)
    return [[unescape(name) for name in re.findall(r'alt="(.*?)"', card)] for card in cards]


@pytest.mark.parametrize("words", COMMANDS)
def test_a_report_changes_no_result_and_opens_offline(capsys, tmp_path, visit, words):
    main([*words.split(), "--json"])
    plain = json.loads(capsys.readouterr().out)
    html = report(f"{words} --json")
    assert json.loads(capsys.readouterr().out) == plain
    assert "<img" in html and "default-src 'none'" in html and str(tmp_path) not in html
    text = visit("r.html")
    assert rrfd.__version__ in text and not re.search(r"\b(nan|inf|None)\b", text)


@pytest.mark.parametrize("words", COMMANDS[::3] + COMMANDS[5:8:2])
def test_a_report_replaces_only_a_report(capsys, words):
    Path("r.html").write_text(mine := "<!DOCTYPE html><p>rrfd output")
    assert report(words, [1]) == mine
    assert "--force" in capsys.readouterr().err
    assert report(f"{words} --force") != mine
    assert "Versions" in report(words)


@pytest.mark.parametrize(
    "words",
    [
        "evaluate set --report set/fine/stray.png",
        "evaluate set --model auto.rrfd --report auto.rrfd",
        "evaluate set --model auto.rrfd --training taught --report taught/coarse/000.png",
        "evaluate scenes --model phases.rrfd --report scenes/a_mask.png",
        "evaluate parts --model detector.rrfd --report parts/good/000.png",
        "inspect detector.rrfd parts --report detector.rrfd",
        "segment scenes/a.png -n 2 --report scenes/a.png",
    ],
)
def test_a_report_never_replaces_an_input(capsys, words):
    assert main([*words.split(), "--force"]) == 1
    assert "overwrite the input" in capsys.readouterr().err


def test_the_order_of_a_classifiers_page():
    html = report("evaluate set --model auto.rrfd")
    headings = re.findall(r"<h[12]>(.*?)<", html)
    assert headings[0].startswith("96.0% of the test images")
    assert headings[1] == "Confusion matrix"
    assert headings[-4:] == ["Misclassified images", "Calibration", "Settings", "Versions"]
    assert "holds no training images" in html


def test_a_page_with_no_mistake():
    html = report("evaluate taught --model auto.rrfd")
    assert "100.0% of the test images" in html and "There are none." in html


@pytest.mark.parametrize("model", sorted(SAVED.glob("0.1.0/rgb/[cp]*.rrfd")), ids=os.path.basename)
def test_a_released_colour_model_on_grey_and_colour_files(model):
    shutil.copy(model, "old.rrfd")
    model, images = rrfd.load(model), [*IMAGES[:4], as_bytes(texture((48, 48, 3)))]
    labels = model.classes_[[0, 1, 0, 1, 0]]
    write_folder(Path("mixed"), images, list(map(str, labels)))
    html = report("evaluate mixed --model old.rrfd --training mixed")
    assert len(pictured(html)) == np.sum(model.predict(images) != labels) > 0


def test_a_mistake_stands_beside_the_nearest_training_images():
    shutil.copy("set/fine/stray.png", "taught/coarse/twin.png")
    html = report("evaluate set --model auto.rrfd --training taught")
    ((stray, *others),) = pictured(html)
    assert (Path(stray).name, Path(others[0]).name) == ("stray.png", "twin.png")
    assert [Path(name).parent.name for name in others] == ["coarse", "coarse", "fine", "fine"]
    assert "holds no training images" not in html


def test_a_mistake_stands_beside_images_of_its_own_split():
    paths, labels = rrfd.datasets.load_folder("set")
    ((train, _),) = rrfd.evaluation.Evaluation(paths, labels).splits(2, 1)
    cards = pictured(report("evaluate set --train-per-class 2 --splits 1"))
    examples = {os.path.join("set", name) for card in cards for name in card[1:]}
    assert examples and examples <= {paths[row] for row in train}


def test_parts_are_sorted_by_score_and_skipped_files_are_owned_up_to(capsys):
    Path("parts/good/cut.png").write_bytes(b"\x89PNG")
    html = report("inspect detector.rrfd parts --json", [1])
    rows = sorted(json.loads(capsys.readouterr().out), key=lambda row: -row["score"])
    assert [os.path.join("parts", c[0]) for c in pictured(html)] == [row["file"] for row in rows]
    assert "1 of 3 parts looks faulty" in html and "1 file could not be used" in html
    assert "No part could be inspected" in report("inspect detector.rrfd parts/good/cut.png", [1])


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
@pytest.mark.parametrize("words", [COMMANDS[0], COMMANDS[3], COMMANDS[5], COMMANDS[7]])
def test_names_stay_text(visit, words):
    odd = MARKUP + os.fsdecode(b"\xff\x1b\n")
    os.rename("set/fine/stray.png", f"set/fine/{odd}.png")
    os.rename("set/medium", f"set/{odd}")
    os.rename("parts/hole/002.png", f"parts/hole/{odd}.png")
    report(words)
    assert MARKUP + r"\udcff\x1b\n" in visit("r.html")


def test_an_audit(visit):
    labels = np.where(LABELS == "medium", MARKUP, LABELS)
    rows = np.r_[8, np.setdiff1d(range(24), 8)]
    likelier = np.r_[["coarse"], labels[rows[1:]]]
    album = Album(list(map(source, IMAGES)), [f"/home/someone/{k}.png" for k in range(24)])
    page = Page("r.html", False, MARKUP, {"seed": 0})
    found = Audit(rows, np.linspace(0.9, 0, 24), likelier, np.array([[7, 20]]))
    write_audit_report(page, album, labels, found)
    html = Path("r.html").read_text("utf-8")
    expected = [[f"{k}.png" for k in card] for card in ([8, 15, 14, 6, 5], [7, 20])]
    assert pictured(html) == expected and "someone" not in html
    text = visit("r.html")
    assert "1 of 24 images looks" in text and text.count(MARKUP) == 2
    clean = {"likelier": labels[rows], "conflicts": np.empty((0, 2), int)}
    write_audit_report(page, album, labels, found._replace(**clean))
    assert "None of 24 images" in visit("r.html")


@pytest.mark.parametrize(("words", "loaded"), [([], []), (["--report", "r.html"], ["jinja2"])])
def test_only_a_report_loads_jinja_and_none_loads_matplotlib(words, loaded):
    command = [sys.executable, "-X", "importtime", "-m", "rrfd", *COMMANDS[9].split(), *words]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert [name for name in ("jinja2", "matplotlib") if name in imports] == loaded
