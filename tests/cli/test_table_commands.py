"""The commands take a table wherever they take a labelled folder."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from textures import labelled, write_folder

import rrfd
from rrfd._cli.main import main
from rrfd.datasets import load_folder, load_table

IMAGES, LABELS = labelled(8, (48, 48))


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_folder(tmp_path / "set", IMAGES, LABELS)
    write_table(*load_folder("set"))


@pytest.fixture
def run(capsys):
    def run(line):
        assert main([*line.split(), "--json"]) == 0
        result = json.loads(capsys.readouterr().out)
        return result | {"folder": None} if isinstance(result, dict) else result

    return run


def write_table(*columns, name="labels.csv"):
    rows = [("file", "label", "group")[: len(columns)], *zip(*columns, strict=True)]
    Path(name).write_text("\n".join(map(",".join, rows)))


def probabilities(model):
    return rrfd.load(model).predict_proba(IMAGES)


def test_a_table_gives_what_its_folder_does(run):
    for line in "evaluate {} --splits 2", f"search {{}} {load_folder('set')[0][0]}":
        assert run(line.format("labels.csv")) == run(line.format("set"))
    run("train set -o folder.rrfd")
    run("train labels.csv -o table.rrfd")
    np.testing.assert_array_equal(probabilities("table.rrfd"), probabilities("folder.rrfd"))
    fitted = rrfd.RRFDClassifier().fit(*load_table("labels.csv"))
    np.testing.assert_allclose(fitted.predict_proba(IMAGES), probabilities("table.rrfd"), atol=1e-4)


def test_the_order_of_rows_does_not_change_the_answers(run):
    paths, labels = load_folder("set")
    order = np.random.default_rng(0).permutation(len(paths))
    write_table(np.array(paths)[order], labels[order], name="mixed.csv")
    run("train labels.csv -o a.rrfd")
    run("train mixed.csv -o b.rrfd")
    np.testing.assert_allclose(probabilities("a.rrfd"), probabilities("b.rrfd"), atol=0.02)


def test_groups_come_from_a_pattern_a_column_or_folders(run, capsys):
    for i, (image, label) in enumerate(zip(IMAGES, LABELS, strict=True)):
        path = Path("nested", str(label), f"p{i % 12}", f"s{i}_{i % 20}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)
    paths, labels = load_folder("nested")
    write_table(paths, labels)
    write_table(paths, labels, [Path(path).parent.name for path in paths], name="groups.csv")

    def evaluate(words):
        return run(f"evaluate {words} --train-per-class 2 --splits 2")

    for option, count in ("", 12), ("--ignore-folders", len(paths)), (r"--group-pattern _\d+", 20):
        expected = evaluate(f"nested {option}")
        assert expected["groups"] == count
        assert evaluate(f"labels.csv {option}") == expected
        if option != "--ignore-folders":
            assert evaluate(f"groups.csv {option}") == expected
    assert main(["evaluate", "groups.csv", "--ignore-folders"]) == 1
    assert "come from a column of groups.csv" in capsys.readouterr().err


def test_predictions_can_be_trained_on(run, capsys):
    paths, labels = load_folder("set")
    write_table(paths, np.where(labels == labels[0], "-5", "007"))
    run("train labels.csv -o a.rrfd")
    main(["predict", "a.rrfd", "set", "--csv"])
    Path("predicted.csv").write_text(capsys.readouterr().out)
    run("train predicted.csv -o b.rrfd")
    assert rrfd.load("b.rrfd").classes_.tolist() == ["-5", "007"]


def test_a_detector_learns_the_good_rows_and_is_measured_on_all(run):
    paths, labels = load_folder("set")
    write_table(paths, np.where(labels == labels[0], "good", labels))
    from_table = run("train labels.csv --good -o d.rrfd")
    assert from_table == run(f"train set/{labels[0]} --good -o d.rrfd")
    measured = run("evaluate labels.csv --model d.rrfd")
    assert (measured["images"], measured["faulty"]) == (len(paths), len(paths) - 8)


@pytest.mark.parametrize("command", ["train", "train --good", "search"])
def test_no_output_replaces_the_table(command, capsys):
    paths, labels = load_folder("set")
    write_table(paths, np.where(labels == labels[0], "good", labels))
    before = Path("labels.csv").read_bytes()
    assert main([*command.split(), "labels.csv", "-o", "./labels.csv", "--force"]) == 1
    assert "would overwrite the input" in capsys.readouterr().err
    assert Path("labels.csv").read_bytes() == before


def test_a_table_is_no_label_image(capsys):
    assert main(["train", "set", "--labels", "labels.csv", "-o", "m.rrfd"]) == 1
    assert "run rrfd train labels.csv without --labels" in capsys.readouterr().err
