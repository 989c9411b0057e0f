"""Whole jobs, beside the same job done with LBP."""

from functools import partial

import numpy as np
import peers
import pytest
from inputs import grey, mosaic, sized, textures
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

import rrfd


def bench_fit_and_predict(race):
    each = sized(8, 46)  # in full, this is CUReT's protocol
    labels = np.arange(61 * each) % 61
    train, test = (textures(len(labels), 200, classes=61, seed=seed) for seed in (0, 1))
    greys = [[grey(image) for image in images] for images in (train, test)]

    def ours():
        return rrfd.RRFDClassifier().fit(train, labels).predict(test)

    def peer():
        known, new = (peers.on_all_cores(peers.lbp_histogram, images) for images in greys)
        return SVC().fit(known, labels).predict(new)

    case = f"`fit` and `predict`, 61 × ({each} + {each}) of 200 × 200 RGB, all cores"
    race(case, ours, 1, {"three-scale LBP + `SVC`": (peer, 1, 5)}, blas=None)


@pytest.mark.parametrize(("channels", "kind"), [(1, "grey"), (3, "RGB")])
def bench_map(race, channels, kind):
    crops, labels = textures(200, 64, channels=channels, classes=5), np.arange(200) % 5
    image = mosaic(1024, channels)
    model = rrfd.RRFDClassifier(n_jobs=1).fit(crops, labels)
    linear = LogisticRegression().fit(list(map(peers.lbp_histogram, crops)), labels)
    peer = partial(peers.lbp_map, grey(image), linear)
    rivals = {"three-scale LBP + integral images": (peer, 1, 2)}
    race(f"`predict_map`, 1024 × 1024 {kind}", partial(model.predict_map, image), 1, rivals)
