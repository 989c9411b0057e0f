"""No command destroys a file."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from textures import labelled, write_folder

import rrfd
from rrfd._cli.commands import segment
from rrfd._cli.job import Job
from rrfd._cli.main import main

IMAGES, LABELS = labelled(2, (64, 64))
# Each command up to its output, and a file that such a command wrote earlier.
WRITERS = {
    "train set -o": "model",
    "describe set -o": "descriptors",
    "search set -o": "index",
    "segment scene.png -n 2 -o": "map.png",
    "segment scene.png -n 2 --plot": "map.png",
}


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(write_folder(tmp_path / "set", IMAGES, LABELS)[0], "photo.png")
    Image.fromarray(IMAGES[1]).save("scene.png")
    rrfd.save(rrfd.RRFDClassifier().fit(IMAGES, LABELS), "model")
    rrfd.save(rrfd.describe(IMAGES[:1]), "descriptors")
    rrfd.save(rrfd.TextureIndex().fit(IMAGES[:1]), "index")
    rrfd.write_map(np.eye(64, dtype=int), "map.png")


@pytest.fixture
def refusal(monkeypatch, capsys):
    """A function that gives a command's error, once sure that no work began and no file changed."""

    def contents():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    def refusal(command):
        before = contents()
        with monkeypatch.context() as patch:
            for owner, name in ((Job, "on_usable"), (Job, "load"), (segment, "_map")):
                patch.setattr(owner, name, lambda *_, **__: pytest.fail("the work began"))
            assert main(command.split()) == 1
        assert contents() == before
        return capsys.readouterr().err

    return refusal


@pytest.mark.parametrize("command", WRITERS)
def test_only_an_output_of_the_same_kind_is_replaced_without_force(refusal, command):
    for other in {"photo.png", *WRITERS.values()} - {WRITERS[command]}:
        shutil.copy(other, "out.png")
        assert "--force" in refusal(f"{command} out.png")
    for old, force in (("photo.png", "--force"), (WRITERS[command], "")):
        shutil.copy(old, "out.png")
        assert main(f"{command} out.png {force}".split()) == 0
        assert Path("out.png").read_bytes() != Path(old).read_bytes()
    assert main(f"{command} out.png".split()) == 0


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize(
    ("command", "read"),
    [
        ("train set -o", "set/coarse/000.png"),
        ("describe scene.png set -o", "set/coarse/000.png"),
        ("search set -o", "set/coarse/000.png"),
        ("search set photo.png -o", "photo.png"),
        ("search index photo.png -o", "index"),
        ("segment map.png -n 2 -o", "map.png"),
        ("segment scene.png -n 2 --plot", "scene.png"),
        ("segment scene.png --model model -o", "model"),
        ("segment scene.png --model model --plot", "model"),
    ],
)
def test_not_even_force_replaces_an_input(refusal, command, read, link):
    link(read, "alias.png")
    assert f"the input {os.path.normpath(read)}" in refusal(f"{command} alias.png --force")


def test_outputs_that_cannot_be_written_are_refused_before_the_work(refusal):
    start = "segment scene.png -n 2 --force"
    assert "each other" in refusal(f"{start} -o new.png --plot set/../new.png")
    assert "suffix" in refusal(f"{start} -o new.png --plot new.doc")
    assert "keep numbers exact" in refusal(f"{start} -o model")
    assert "not a regular file" in refusal("train set --force -o set/fine")


def test_a_file_that_arrives_during_the_work_is_kept(monkeypatch):
    def slow_map(job, real=segment._map):
        shutil.copy("photo.png", "new.png")
        return real(job)

    monkeypatch.setattr(segment, "_map", slow_map)
    assert main(["segment", "scene.png", "-n", "2", "-o", "new.png"]) == 1
    assert Path("new.png").read_bytes() == Path("photo.png").read_bytes()
