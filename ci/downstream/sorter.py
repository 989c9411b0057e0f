"""Does the three jobs as another project would, to check rrfd's types and its install."""

import json
import subprocess
import sys
import tempfile
from contextlib import chdir
from importlib.util import find_spec
from pathlib import Path
from typing import Any, assert_type

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import rrfd

RNG = np.random.default_rng(0)


def texture(name: str, side: int = 64) -> NDArray[np.uint8]:
    noise = RNG.integers(60, 200, (side, side), np.uint8)
    return noise if name == "rough" else noise[:, ::8].repeat(8, axis=1)


def write(path: str, pixels: NDArray[np.uint8]) -> str:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def command(words: str, code: int = 0) -> Any:
    """What the installed ``rrfd`` command prints."""
    program = Path(sys.executable).with_name("rrfd")
    done = subprocess.run([program, *words.split(), "--json"], stdout=subprocess.PIPE)
    assert done.returncode == code, f"rrfd {words} ended with {done.returncode}"
    return json.loads(done.stdout)


def check_report(path: str, shown: str) -> None:
    page = Path(path).read_text("utf-8")
    assert "<style>" in page and shown in page, path


def classify() -> None:
    names = ["rough", "streaked"]
    for name in names:
        for number in range(7):
            write(f"textures/{name}/{number}.png", texture(name))
    new = [write(f"new/{number}.png", texture(name)) for number, name in enumerate(names)]

    paths, labels = rrfd.datasets.load_folder("textures")
    described = assert_type(rrfd.describe(paths, local=True), rrfd.Descriptors)
    distances = assert_type(rrfd.pairwise_distances(described), NDArray[np.float64])
    model = assert_type(rrfd.RRFDClassifier().fit(described, labels), rrfd.RRFDClassifier)
    assert distances.shape == (14, 14)
    assert list(model.predict(new)) == names

    command("train textures -o model.rrfd")
    assert [row["label"] for row in command("predict model.rrfd new")] == names
    assert command("evaluate textures --splits 2 --report classes.html")["accuracy"] == 1
    check_report("classes.html", "streaked")


def map_scene() -> None:
    scene = write("scene.png", np.hstack([texture("rough", 128), texture("streaked", 128)]))
    truth = np.tile(np.repeat([1, 2], 128), (128, 1))
    strokes = np.zeros(truth.shape, np.uint8)
    strokes[20::40, 20:100], strokes[20::40, 156:236] = 1, 2

    fitted = rrfd.Segmenter().fit([scene], [write("strokes.png", strokes)])
    assert np.mean(assert_type(fitted, rrfd.Segmenter).predict_map(scene) == truth) > 0.9

    command("train scene.png --labels strokes.png -o phases.rrfd")
    command("segment scene.png --model phases.rrfd -o map.tif --report map.html")
    with Image.open("map.tif") as found:
        assert np.mean(np.asarray(found) == truth) > 0.9
    check_report("map.html", "data:image/")


def inspect() -> None:
    good = [write(f"good/{number}.png", texture("rough")) for number in range(12)]
    scratched = texture("rough")
    scratched[30:34, 10:54] = 255
    parts = [write("parts/a.png", texture("rough")), write("parts/b.png", scratched)]

    detector = assert_type(rrfd.DefectDetector().fit(good), rrfd.DefectDetector)
    assert list(detector.predict(parts)) == [1, -1]

    command("train good --good -o detector.rrfd")
    rows = command("inspect detector.rrfd parts --maps heat --report parts.html", code=3)
    assert [row["verdict"] for row in rows] == ["good", "faulty"]
    assert len(list(Path("heat").rglob("*.tif"))) == 2
    check_report("parts.html", "data:image/")


def main() -> None:
    assert Path(rrfd.__file__).is_relative_to(sys.prefix), "rrfd is not the installed one"
    assert not any(map(find_spec, ["matplotlib", "skimage", "dask"])), "an extra is installed"
    for job in (classify, map_scene, inspect):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            job()
    print("The downstream project classifies, maps and inspects.")


if __name__ == "__main__":
    main()
