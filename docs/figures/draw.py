"""Draw the README's figures, from scikit-image's public-domain photographs."""

from pathlib import Path

import numpy as np

import rrfd
from rrfd.demo import photographs, views

HERE = Path(__file__).parent

images, labels = views(5, half=0)
model = rrfd.RRFDClassifier().fit(images, labels)
y, x = np.indices((256, 512))
layout = np.where(np.hypot(x - 330, y - 120) < 85, 2, x + 40 * np.sin(y / 40) > 160)
scene = np.choose(layout, [photo[256:] for photo in photographs().values()])
figure = rrfd.plot.texture_map(scene, model.predict_map(scene))
figure.set_size_inches(10, 2.6)
figure.savefig(HERE / "map.jpg", dpi=90)

stored, names = views(30, half=1)
distances, found = rrfd.TextureIndex().fit(stored).kneighbors(images[10:11])
figure = rrfd.plot.neighbours(images[10], stored[found[0]], distances, names[found[0]])
figure.savefig(HERE / "neighbours.jpg", dpi=75)
