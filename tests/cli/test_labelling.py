"""``rrfd audit`` and ``rrfd suggest``."""

import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from textures import labelled, write_folder

from rrfd._cli.main import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_folder(Path("set"), *labelled(8))

    def call(words, code=0):
        assert main(words.split()) == code
        return capsys.readouterr()

    return call


def test_a_clean_set_has_nothing_to_list(run):
    out, err = run("audit set")
    assert out == "" and "none of the 24 labels" in err
    assert len(json.loads(run("audit set --json").out)) == 24
    assert len(run("audit set -n 3").out.splitlines()) == 4


def test_a_misplaced_file_and_a_conflicting_copy_are_listed(run):
    shutil.move("set/coarse/000.png", "set/fine/moved.png")
    shutil.copy("set/fine/008.png", "set/medium/copy.png")
    Path("set/fine/broken.png").write_text("no image")
    out, err = run("audit set --report a.html", 1)
    listed = {Path(line.split()[0]).name: line.split()[1:] for line in out.splitlines()[1:]}
    assert set(listed) == {"moved.png", "copy.png", "008.png"} and "broken.png" in err
    assert listed["moved.png"][:2] == ["fine", "coarse"]
    assert Path(listed["copy.png"][-1]).name == "008.png"
    assert "2 of 25 images" in Path("a.html").read_text("utf-8")


def test_its_csv_is_a_table_of_labels_that_no_report_replaces(run):
    Path("labels.csv").write_text(text := run("audit set --csv").out)
    assert json.loads(run("train labels.csv -o m.rrfd --json").out)["images"] == 24
    run("audit labels.csv --report labels.csv --force", 1)
    assert Path("labels.csv").read_text() == text


def test_suggestions_can_be_filled_in_and_trained_on(run):
    run("train set -o m.rrfd")
    write_folder(Path("new"), labelled(4, seed=3)[0], ["any"] * 12)
    Path("new/any/00.png").write_text("no image")
    Image.fromarray(np.uint8(128 + 90 * np.sin(np.indices((48, 48))[0]))).save("new/stripes.png")
    rows = list(csv.DictReader(io.StringIO(run("suggest m.rrfd new -n 4 --csv", 1).out)))
    assert len(rows) == 4 and Path(rows[0]["file"]).name == "stripes.png"
    with open("more.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(row | {"label": f"kind {k % 2}"} for k, row in enumerate(rows))
    assert json.loads(run("train more.csv -o more.rrfd --json").out)["classes"] == 2


def test_suggest_needs_the_default_classifier(run):
    run("train set -o m.rrfd --method paper")
    assert "default method" in run("suggest m.rrfd set", 1).err


@pytest.mark.parametrize("command", ["predict m.rrfd", "suggest m.rrfd -n 24", "describe"])
def test_a_table_stands_for_its_files(run, command):
    run("train set -o m.rrfd")
    rows = [f"{path},{path.parent.name}" for path in sorted(Path("set").glob("*/*"))]
    Path("labels.csv").write_text("\n".join(["file,label", *rows]))
    assert run(f"{command} labels.csv --json").out == run(f"{command} set --json").out
