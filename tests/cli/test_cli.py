import csv
import io
import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import adjusted_rand_score
from textures import labelled, mosaic, write_folder

import rrfd
from rrfd._cli.main import main

IMAGES, LABELS = labelled(7, (64, 64))


@pytest.fixture
def folder(tmp_path):
    write_folder(tmp_path / "set", IMAGES, LABELS)
    return tmp_path / "set"


@pytest.fixture
def run(capsys):
    def run(*words, code=0):
        assert main(list(map(str, words))) == code
        out, err = capsys.readouterr()
        assert bool(err) == bool(code)
        return (json.loads(out) if "--json" in words and out else out), err

    return run


def test_evaluate(run, folder):
    result = run("evaluate", folder, "--train-per-class", 3, "--splits", 4, "--json")[0]
    assert (result["images"], result["classes"], result["accuracies"]) == (21, 3, [1.0] * 4)
    assert "100.00 ± 0.00 %" in run("evaluate", folder)[0]
    assert (
        run("evaluate", folder, "--leave-one-out", "--method", "paper", "--json")[0]["accuracy"]
        > 0.6
    )
    assert (
        run("evaluate", folder, "--group-pattern", r"(\d)\d\d", code=1)[1].count("in 1 group") == 1
    )


def test_folders_within_a_class_are_specimens(run, tmp_path):
    write_folder(tmp_path, IMAGES, [f"{label}/{i % 2}" for i, label in enumerate(LABELS)])
    assert run("evaluate", tmp_path, "--train-per-class", 2, "--json")[0]["groups"] == 2
    assert "--ignore-folders" in run("evaluate", tmp_path, code=1)[1]
    assert run("evaluate", tmp_path, "--ignore-folders", "--json")[0]["groups"] == 21


@pytest.mark.parametrize(
    "method", [[], ["--method", "paper", "--sigma", "median", "--downscale", 2]]
)
def test_train_and_predict(run, folder, tmp_path, method):
    run("train", folder, "-o", tmp_path / "m", *method)
    assert [row["label"] for row in run("predict", tmp_path / "m", folder, "--json")[0]] == list(
        LABELS
    )


def test_describe_and_search(run, folder, tmp_path):
    rows = run("describe", folder, "-o", tmp_path / "d", "--json")[0]
    np.testing.assert_allclose(rrfd.load(tmp_path / "d").means, rrfd.describe(IMAGES).means, 1e-5)
    table = list(csv.reader(io.StringIO(run("describe", rows[3]["file"], "--csv")[0])))
    np.testing.assert_allclose(
        np.float64(table[1][1:]), rrfd.RRFDTransformer().transform(IMAGES[3:4])[0], atol=1e-4
    )
    run("search", folder, "-o", tmp_path / "i")
    for collection in (folder, tmp_path / "i"):
        found = run("search", collection, rows[9]["file"], "-k", 3, "--json")[0]
        assert found[0]["neighbor"] == rows[9]["file"]
        assert all("fine" in row["neighbor"] for row in found)


def test_segment(run, folder, tmp_path):
    image, truth = mosaic()
    Image.fromarray(image).save(picture := tmp_path / "mosaic.png")
    run("segment", picture, "-n", 3, "-o", tmp_path / "found.npy")
    assert adjusted_rand_score(truth.ravel(), np.load(tmp_path / "found.npy").ravel()) > 0.85
    run("train", folder, "-o", tmp_path / "m")
    shares = run(
        "segment",
        picture,
        "--model",
        tmp_path / "m",
        "-o",
        tmp_path / "map.png",
        "--plot",
        tmp_path / "plot.png",
        "--json",
    )[0]
    assert [row["label"] for row in shares] == ["coarse", "fine", "medium"]
    assert np.mean(np.asarray(Image.open(tmp_path / "map.png")) == truth) > 0.9
    assert Image.open(tmp_path / "plot.png").width > 500
    assert "overwrite" in run("segment", picture, "-n", 3, "-o", picture, code=1)[1]


def test_damaged_files_are_named_and_the_rest_are_kept(run, folder, tmp_path):
    (folder / "fine" / "cut.png").write_bytes((folder / "fine" / "007.png").read_bytes()[:200])
    Image.new("L", (4, 4)).save(folder / "coarse" / "tiny.png")
    for words, count in (
        (["train", folder, "-o", tmp_path / "m"], lambda out: out["images"]),
        (["evaluate", folder], lambda out: out["images"]),
        (["predict", tmp_path / "m", folder], len),
        (["describe", folder, "-o", tmp_path / "d"], len),
        (["search", folder, "-o", tmp_path / "i"], lambda out: out["images"]),
    ):
        out, err = run(*words, "--json", code=1)
        tiny, cut = err.splitlines()
        assert ("tiny.png" in tiny, "cut.png" in cut, count(out)) == (True, True, 21)
    assert len(rrfd.load(tmp_path / "d")) == 21


def test_a_file_of_other_channels_is_skipped(run, folder, tmp_path):
    run("train", folder, "-o", tmp_path / "m")
    np.save(tmp_path / "bands.npy", np.ones((20, 20, 5)))
    out, err = run("predict", tmp_path / "m", folder, tmp_path / "bands.npy", "--json", code=1)
    assert (len(out), "bands.npy" in err, "5 channels" in err) == (21, True, True)
    out, err = run("search", folder, folder, tmp_path / "bands.npy", "-k", 1, "--json", code=1)
    assert (len(out), "bands.npy" in err) == (21, True)


@pytest.mark.parametrize(
    "words",
    [
        ["evaluate", "missing"],
        ["evaluate", "{}", "--train-per-class", "0"],
        ["evaluate", "{}", "--angle-step", "7"],
        ["evaluate", "{}", "--sigma", "3"],
        ["evaluate", "{}", "--jobs", "0"],
        ["train", "{}", "-o", "missing/m"],
        ["predict", "{}/fine/007.png", "{}"],
        ["segment", "{}/fine/007.png"],
        ["search", "{}"],
        ["describe", "-o", "{}/fine/007.png", "{}/fine/008.png"],
        ["search", "{}", "-o", "{}/fine/007.png"],
        ["describe", "{}", "--angle-step", "45"],
    ],
)
def test_errors_are_one_line(run, folder, words):
    out, err = run(*(word.format(folder) for word in words), code=1)
    assert (out, err.count("\n"), err.startswith("rrfd: error: ")) == ("", 1, True)


def test_help_and_bad_arguments_load_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "rrfd"]
    done = subprocess.run([*command, "--help"], capture_output=True, text=True, check=True)
    assert "evaluate" in done.stdout
    assert "sklearn" not in done.stderr
    bad = subprocess.run([sys.executable, "-m", "rrfd", "train"], capture_output=True, text=True)
    assert (bad.returncode, bad.stderr.count("\n")) == (2, 1)


def test_near_copies_are_counted_and_novelty_is_shown(run, folder, tmp_path):
    Image.fromarray(IMAGES[0, ::-1] // 2).save(folder / "coarse" / "copy.png")
    result = run("evaluate", folder, "--json")[0]
    assert (result["groups"], result["near_copies"], "note" in result) == (21, 2, False)
    write_folder(folder, [np.rot90(IMAGES[8], k) // 2 + 9 * k for k in range(6)], ["same"] * 6)
    for words in (["evaluate", folder], ["train", folder, "-o", tmp_path / "m"]):
        assert "'same'" in run(*words, "--json")[0]["note"]
    Image.new("L", (64, 64)).save(black := tmp_path / "black.png")
    known, dead = run("predict", tmp_path / "m", folder / "fine" / "009.png", black, "--json")[0]
    assert dead["novelty"] > 2 * known["novelty"]
    assert dead["probability"] < 0.4
