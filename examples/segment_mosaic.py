"""Divide a mosaic of three photographs into its textures, and write mosaic.png."""

import numpy as np
from sklearn.metrics import adjusted_rand_score

import rrfd
from rrfd.demo import photographs

y, x = np.indices((512, 512))
truth = np.where(np.hypot(x - 300, y - 230) < 140, 2, x + 40 * np.sin(y / 60) > 230)
mosaic = np.choose(truth, list(photographs().values()))

found = rrfd.segment(mosaic, n_textures=3)
rrfd.plot.texture_map(mosaic, found).savefig("mosaic.png", dpi=90)
print(f"adjusted Rand index: {adjusted_rand_score(truth.ravel(), found.ravel()):.3f}")
