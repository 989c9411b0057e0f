"""``rrfd evaluate``'s figures for each class, and its saved classifiers and segmenters."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from textures import as_bytes, labelled, mosaic, strokes, texture, write_folder

import rrfd
from rrfd._cli.class_tables import print_class_tables
from rrfd._cli.main import main

IMAGES, LABELS = labelled(7)
TRAINING = labelled(5, seed=1)
SCENE, TRUTH = mosaic()
SEGMENTER = rrfd.Segmenter().fit(SCENE, strokes(TRUTH + 1, 3))


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_folder(Path("set"), IMAGES, LABELS)
    rrfd.save(SEGMENTER, "phases.rrfd")


@pytest.fixture
def run(capsys):
    def run(words, code=0):
        assert main(["evaluate", *words.split()]) == code
        out, err = capsys.readouterr()
        if "--json" in words:
            return json.loads(out, parse_constant=pytest.fail)
        return err if code else out

    return run


def save(pixels, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(as_bytes(pixels)).save(path)


def test_splits_are_pooled_and_the_old_columns_keep_their_places(run):
    result = run("set --splits 4 --json")
    assert result["confusion"] == (8 * np.eye(3)).tolist()
    coarse = {"label": "coarse", "images": 7, "tests": 8, "recall": 1, "precision": 1}
    assert (result["per_class"][0], result["balanced_accuracy"]) == (coarse, 1)
    assert np.sum(run("set --leave-one-out --json")["confusion"], axis=1).tolist() == [7, 7, 7]
    assert run("set --csv").splitlines()[0] == (
        "folder,method,images,classes,groups,train_per_class,splits,accuracy,deviation,"
        "balanced_accuracy"
    )


def test_unknown_and_absent_classes(run):
    rrfd.save(rrfd.RRFDClassifier().fit(*TRAINING), "m.rrfd")
    os.rename("set/fine", "set/new")
    result = run("set --model m.rrfd --json")
    assert [list(row.values()) for row in result["per_class"]] == [
        ["coarse", 7, 1, 1],
        ["fine", 0, None, 0],
        ["medium", 7, 1, 1],
        ["new", 7, 0, None],
    ]
    assert (result["balanced_accuracy"], result["unknown_classes"]) == (2 / 3, ["new"])
    lines = [line.split() for line in run("set --model m.rrfd").splitlines()]
    assert ["fine", "0", "-", "0.00", "%"] in lines and lines[-1] == ["new", ".", "7", ".", "."]


@pytest.mark.parametrize("model", [rrfd.RRFDClassifier(), rrfd.paper_classifier("median")])
def test_whole_numbers_match_folders_and_damaged_files_are_skipped(run, model):
    rrfd.save(model.fit(TRAINING[0], np.repeat([3, 10, 7], 5)), "m.rrfd")
    assert "None of the test labels ('coarse'" in run("set --model m.rrfd", 1)
    for old, new in (("coarse", "3"), ("fine", "10"), ("medium", "07")):
        os.rename(f"set/{old}", f"set/{new}")
    Path("set/3/cut.png").write_bytes(b"\x89PNG")
    np.save("set/3/bands.npy", np.ones((20, 20, 5)))
    for report in ("", "--training set --report r.html"):
        result = run(f"set --model m.rrfd --json {report}", 1)
        assert [row["label"] for row in result["per_class"]] == [3, 7, 10]
        assert result["accuracy"] == np.mean(model.predict(IMAGES) == np.repeat([3, 10, 7], 7))


def test_a_rejected_image_is_right_only_if_it_is_labelled_unknown(run):
    rrfd.save(rrfd.RRFDClassifier(reject=0.01).fit(*labelled(12, seed=1)), "m.rrfd")
    for label in ("fine", "unknown"):
        save(texture((48, 48)) * (np.arange(48) % 6 < 3), f"odd/{label}/stripes.png")
    result = run("odd --model m.rrfd --json --report r.html")
    assert [row[-1] for row in result["confusion"]] == [0, 1, 0, 1]
    assert (result["accuracy"], "unknown_classes" in result) == (0.5, False)


@pytest.mark.parametrize(
    ("image", "labels", "words"),
    [
        ("s/a.png", "t/a.png", "s --labels t"),
        ("a.png", "b.png", "a.png --labels b.png"),
        ("s/images/a.png", "s/labels/a.png", "s"),
        ("s/test/Images/a.png", "s/test/Masks/a_mask.png", "s"),
        ("s/a.png", "s/masks/a.png", "s"),
        ("s/a.png", "s/a_mask.png", "s"),
    ],
)
def test_the_layouts_of_a_segmenters_test_set(run, image, labels, words):
    save(SCENE, image)
    save(TRUTH + 1, labels)
    result = run(f"{words} --model phases.rrfd --json")
    assert result["accuracy"] == np.mean(SEGMENTER.predict_map(SCENE) == TRUTH + 1)
    assert result["mean_iou"] == pytest.approx(np.mean([row["iou"] for row in result["per_class"]]))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("set --training set", "--training belongs to --model with a classifier;"),
        ("set --model m.rrfd --training set", "give --report too"),
        ("set --model m.rrfd --labels set", "m.rrfd holds a classifier"),
        ("set --model m.rrfd --nodata 0", "a segmenter or a detector"),
        ("set --model m.rrfd --leave-one-out", "does not go with --model"),
        ("set --model index.rrfd", "holds TextureIndex"),
        ("set --model phases.rrfd --false-alarms 0.1", "holds a segmenter"),
        ("set --model phases.rrfd", "with --labels"),
        ("missing --model phases.rrfd", "does not exist"),
        ("both --model phases.rrfd", "holds both"),
        ("set/fine/007.png --labels both/masks/a.png --model phases.rrfd", "its image's size"),
    ],
)
def test_errors(run, words, message):
    rrfd.save(rrfd.RRFDClassifier().fit(*TRAINING), "m.rrfd")
    rrfd.save(rrfd.TextureIndex().fit(IMAGES), "index.rrfd")
    save(TRUTH, "both/masks/a.png")
    shutil.copytree("both/masks", "both/labels")
    assert message in run(words, 1)


@pytest.mark.parametrize(("classes", "last"), [(9, "#9 class8"), (200, "class1")])
def test_the_table_stays_legible(capsys, classes, last):
    counts = 50 * np.eye(classes, dtype=int)
    counts[1, 0], counts[2, 5] = 3, 4
    rows = [{"label": f"class{k}\x1b{'x' * 20}", "images": 50} for k in range(classes)]
    print_class_tables({"per_class": rows, "confusion": counts.tolist()})
    out = capsys.readouterr().out
    assert max(map(len, out.splitlines())) <= 100 and "\x1b" not in out
    assert out.splitlines()[-1].strip().startswith(last)
