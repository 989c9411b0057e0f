"""``rrfd train --labels``, and the maps of its model."""

import json

import numpy as np
import pytest
import tifffile
from PIL import Image
from textures import as_bytes, disc, mosaic, strokes

from rrfd._cli.main import main
from rrfd.datasets import pair_files

IMAGE, TRUTH = mosaic()
TRUTH = np.uint8([3, 9, 255])[TRUTH]


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("images", "labels"):
        (tmp_path / folder).mkdir()
    for seed, name in enumerate(("A.tif", "b.png", "unpainted.png")):
        Image.fromarray(mosaic(seed=seed)[0]).save(f"images/{name}")
    for seed, name in enumerate(("a.png", "b_Mask.tif")):
        Image.fromarray(strokes(TRUTH, 3, seed=seed)).save(f"labels/{name}")


def test_from_two_folders_to_a_map_of_the_same_numbers(capsys):
    assert main(["train", "images", "--labels", "labels", "-o", "m.rrfd", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["images"], result["classes"], result["held_out_iou"] > 0.7) == (2, 3, True)
    inside = disc(IMAGE.shape)
    Image.fromarray(inside).save("mask.png")
    assert (
        main(
            [
                "segment",
                "images/unpainted.png",
                "--model",
                "m.rrfd",
                "--mask",
                "mask.png",
                "-o",
                "map.tif",
            ]
        )
        == 0
    )
    found = tifffile.imread("map.tif")
    assert np.mean(found[inside] == TRUTH[inside]) > 0.9
    assert set(found[~inside]).isdisjoint(TRUTH.ravel())

    tifffile.imwrite("stack.tif", [IMAGE, IMAGE[:, ::-1]], photometric="minisblack")
    assert main(["segment", "stack.tif", "--stack", "--model", "m.rrfd", "-o", "slices.tif"]) == 0
    assert np.mean(tifffile.imread("slices.tif") == [TRUTH, TRUTH[:, ::-1]]) > 0.9


def test_two_files_with_zero_as_a_class(capsys):
    Image.fromarray(as_bytes(255 * (TRUTH == 9))).save("full.png")
    words = ["train", "images/b.png", "--labels", "full.png", "-o", "m.rrfd"]
    assert main(words) == 1
    assert "--unlabelled none" in capsys.readouterr().err
    assert main([*words, "--unlabelled", "none"]) == 0
    assert main(["segment", "images/b.png", "--model", "m.rrfd", "-o", "map.png"]) == 0
    assert np.mean(np.asarray(Image.open("map.png")) == 255 * (TRUTH == 9)) > 0.95


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("labels --labels images -o m.rrfd", "has no image"),
        ("images --labels labels --method paper -o m.rrfd", "--method does not go"),
        ("images --labels labels -o labels/a.png --force", "overwrite the input"),
        ("images --nodata 0 -o m.rrfd", "belong to --labels"),
    ],
)
def test_errors(capsys, words, message):
    assert main(["train", *words.split()]) == 1
    assert message in capsys.readouterr().err


def test_pairing(tmp_path):
    (tmp_path / "labels/b_Mask.tif").rename("images/b_Mask.tif")
    assert pair_files("images", "images") == (["images/b.png"], ["images/b_Mask.tif"])
    assert pair_files("images", "labels/a.png") == (["images/A.tif"], ["labels/a.png"])
    (tmp_path / "images/a.jpg").touch()
    with pytest.raises(ValueError, match="could belong to"):
        pair_files("images", "labels")
