"""A call of each plot that takes ``ax=``, with a text that it draws. This imports no pyplot."""

from functools import partial

import numpy as np
from textures import labelled, mosaic, texture

from rrfd import plot

IMAGE = texture((30, 40, 3))
SCENE, TRUTH = mosaic()
NAMES = np.array([r"$\broken{$", "_hidden", "a_b^c%"])
HEAT = 1 + 3 * np.exp(-np.square(np.indices((30, 40)) - 15).sum(axis=0) / 30)
PANELS = [
    (partial(plot.sinogram, IMAGE), "sinogram"),
    (partial(plot.key_image, IMAGE, 60), "recovered from key 60"),
    (partial(plot.key_histogram, IMAGE, 60), "key 60"),
    (
        partial(plot.accuracy_by_angle_step, *labelled(4, (24, 24, 3)), (30, 90), (2,), 2),
        "accuracy (%)",
    ),
    (partial(plot.confusion, [IMAGE] * 3, NAMES, NAMES[[1, 1, 0]]), "33.3% right"),
    (partial(plot.texture_map, SCENE, TRUTH, NAMES), "_hidden"),
    (partial(plot.heat_map, IMAGE, HEAT, 2), "score 4.00"),
]
