"""Draw the manual's figures, from scikit-image's public-domain photographs."""

import runpy
import tempfile
from contextlib import chdir
from pathlib import Path

import rrfd
from rrfd._cli.main import main
from rrfd.demo import views

HERE = Path(__file__).resolve().parent

main(["demo", "--plot", str(HERE / "jobs.jpg")])

with tempfile.TemporaryDirectory() as folder, chdir(folder):
    figure = runpy.run_path(str(HERE.parents[1] / "examples" / "paint_tissue.py"))["figure"]
figure.savefig(HERE / "map.jpg", dpi=90)

images, labels = views(5, half=0)
stored, names = views(30, half=1)
distances, found = rrfd.TextureIndex().fit(stored).kneighbors(images[10:11])
figure = rrfd.plot.neighbours(images[10], stored[found[0]], distances, names[found[0]])
figure.savefig(HERE / "neighbours.jpg", dpi=75)
