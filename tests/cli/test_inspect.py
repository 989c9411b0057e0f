"""``rrfd train --good``, ``rrfd inspect`` and ``rrfd evaluate --model``."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from distributed import LocalCluster
from PIL import Image
from textures import as_bytes, flawed, texture

import rrfd
from rrfd._cli.main import main


def run(words):
    return main(words.split())


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    root = tmp_path_factory.mktemp("set")
    images = (as_bytes(texture((128, 128), seed)) for seed in range(99))
    files = {f"train/good/{i}.png": next(images) for i in range(12)}
    files |= {f"test/good/{i}.png": next(images) for i in range(3)}
    for kind in ("pinhole", "worn"):
        files[f"test/{kind}/0.png"], files[f"ground_truth/{kind}/0_mask.png"] = flawed(
            next(images), kind
        )
    for name, pixels in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(root / name)
    assert run(f"train {root}/train/good --good --false-alarms 0.001 -o {root}/m.rrfd") == 0
    return root


@pytest.fixture(autouse=True)
def _files(made, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(made, tmp_path / "set"))
    capsys.readouterr()


def test_exit_codes(capsys):
    assert run("inspect m.rrfd test/good") == 0
    assert run("inspect m.rrfd test") == 3
    assert run("inspect m.rrfd test/good --false-alarms 0.999") == 3
    capsys.readouterr()
    Path("test/good/broken.png").write_bytes(b"\x89PNG")
    assert run("inspect m.rrfd test --json") == 1
    out, err = capsys.readouterr()
    assert (len(json.loads(out)), "broken.png" in err) == (5, True)


def test_rows_and_heat_maps(capsys):
    detector, path = rrfd.load("m.rrfd"), str(Path("test/pinhole/0.png"))
    shutil.copy("test/worn/0.png", "test/pinhole/0.bmp")
    for _ in range(2):  # the second run must not inspect the first one's maps
        assert run("inspect m.rrfd test --maps test/heat --json") == 3
        rows = {row["file"]: row for row in json.loads(capsys.readouterr().out)}
        assert len(rows) == 6
    (defect,) = detector.find(path)
    assert rows[path]["defects"] == [
        {"box": list(defect.box), "area": defect.area, "score": defect.score}
    ]
    np.testing.assert_array_equal(
        tifffile.imread("test/heat/pinhole/0.png.tif"), detector.anomaly_map(path)
    )
    assert Path("test/heat/worn/0.tif").exists()

    shutil.copy(path, "=1+1.png")
    assert run("inspect m.rrfd =1+1.png test/good/0.png --csv") == 3
    first, second = csv.DictReader(capsys.readouterr().out.splitlines())
    assert (first["file"], first["top"], second["verdict"]) == (
        "'=1+1.png",
        str(defect.box[0]),
        "good",
    )


def test_a_mask_hides_a_defect():
    Image.fromarray(np.indices((128, 128))[0] > 75).save("mask.png")
    assert run("inspect m.rrfd test/pinhole --mask mask.png") == 0


def test_on_a_cluster(capsys):
    assert run("inspect m.rrfd test --json") == 3
    here = capsys.readouterr().out
    with LocalCluster(
        processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        words = f"inspect m.rrfd test --json --scheduler {cluster.scheduler_address}"
        assert run(f"{words} --report r.html") == 3
    assert Path("r.html").read_text("utf-8").count("<img") == 10
    assert capsys.readouterr().out == here


@pytest.mark.parametrize("folder", [".", "test"])
def test_evaluate(capsys, folder):
    assert run(f"evaluate {folder} --model m.rrfd --json") == 0
    result = json.loads(capsys.readouterr().out)
    names = "faulty", "image_auroc", "image_average_precision", "recall", "false_alarms"
    assert [result[name] for name in names] == [2, 1, 1, 1, 0]
    assert (result["confusion"], result["per_class"][1]["label"]) == ([[3, 0], [0, 2]], "faulty")
    assert result["pixel_auroc"] > 0.97 and result["pixel_average_precision"] > 0.8
    shutil.rmtree("ground_truth")
    assert run(f"evaluate {folder} --model m.rrfd") == 0
    assert "pixel" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train . --good -o new.rrfd", "holds a test set too"),
        ("train train --good --oriented -o new.rrfd", "--oriented does not go"),
        ("train test --false-alarms 0.1 -o new.rrfd", "belongs to --good"),
        ("predict m.rrfd test", "use rrfd inspect"),
        ("inspect m.rrfd test --false-alarms 5", "between 0 and 1"),
        ("inspect m.rrfd other --maps other --force", "overwrite the input"),
        ("inspect m.rrfd test/good --maps other", "will not overwrite"),
        ("evaluate ground_truth --model m.rrfd", "no subfolder named good"),
    ],
)
def test_errors(capsys, words, message):
    Path("other").mkdir()
    tifffile.imwrite("other/0.tif", np.eye(64))
    assert run(words) == 1
    assert message in capsys.readouterr().err
