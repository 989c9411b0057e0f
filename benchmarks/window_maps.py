"""`predict_map` on real scenes, beside the plain windows that its boundary step starts from."""

import argparse
import os
from pathlib import Path
from unittest.mock import patch

import numpy as np
from inputs import landsat, phases
from report import print_table
from scipy.ndimage import label, uniform_filter
from scoring import calibration_error
from sklearn.metrics import jaccard_score

import rrfd
from rrfd._scenes import maps

CROPS = 60  # of each class


def crops(scenes, side, masked, rng):
    """Squares about pixels of each class, from the purer half; `masked` hides the other classes."""
    for code in np.unique([code for _, labels in scenes for code in np.unique(labels) if code]):
        found = []
        for number, (_, labels) in enumerate(scenes):
            purity = uniform_filter((labels == code).astype(float), side)
            inner = np.s_[side // 2 : -side // 2, side // 2 : -side // 2]
            ys, xs = np.nonzero(labels[inner] == code)
            found.append(np.column_stack([purity[inner][ys, xs], 0 * ys + number, ys, xs]))
        found = np.concatenate(found)
        pure = found[found[:, 0] >= np.median(found[:, 0]) - 1e-9, 1:].astype(int)
        for number, y, x in rng.permutation(pure)[:CROPS]:
            image, labels = (part[y : y + side, x : x + side] for part in scenes[number])
            yield rrfd.describe_regions(image, (labels == code) | (not masked))[1], code


def polygons(scenes):
    """Each connected region of a class."""
    for image, labels in scenes:
        for code in np.unique(labels[labels > 0]):
            regions = label(labels == code, np.ones((3, 3)))[0]
            yield from ((one, code) for one in rrfd.describe_regions(image, regions)[1])


def cases(data, seed):
    """The name of a set and of a way to train, the model, and the test scenes."""
    sets = {name: phases(data / "phases" / name) for name in ("uhcs", "superalloy")}
    for name, (train, test) in (sets | {"landsat": landsat(data / "landsat")}).items():
        rng = np.random.default_rng(seed)
        ways = {f"crops of {side}": crops(train, side, False, rng) for side in (8, 16, 32, 64)}
        ways["polygons" if name == "landsat" else "regions within 24"] = (
            polygons(train) if name == "landsat" else crops(train, 24, True, rng)
        )
        for way, samples in ways.items():
            images, codes = zip(*samples, strict=True)
            yield name, way, rrfd.RRFDClassifier(n_jobs=1).fit(list(images), codes), test


def plain_windows():
    """While this is entered, each cell of a map takes the label of its nearest window."""
    return patch.object(maps, "blend", lambda odds, *_: np.float32(odds == odds.max(axis=0)))


def judged(model, scenes, window):
    """Each class's IoU, the log loss and the calibration error, on the pooled labelled pixels."""
    truth = np.concatenate([labels[labels > 0] for _, labels in scenes])
    truth = np.searchsorted(model.classes_, truth)
    odds = np.concatenate(
        [
            np.asarray(model.predict_map(image, window, output="probabilities"))[labels > 0]
            for image, labels in scenes
        ]
    )
    found, sure = odds.argmax(axis=1), odds.max(axis=1)
    ious = jaccard_score(truth, found, average=None)
    loss = -np.log(odds[np.arange(len(truth)), truth].clip(1e-6)).mean()
    return 100 * ious, float(loss), calibration_error(sure, found == truth)


def main(data, seed):
    rows = []
    for name, way, model, scenes in cases(data, seed):
        for window in sorted({max(model.window_ // 2, 8), model.window_, 64}):
            with plain_windows():
                plain = judged(model, scenes, window)[0]
            ious, loss, error = judged(model, scenes, window)
            side = f"{window} (default)" if window == model.window_ else window
            changes = plain.mean(), ious.mean(), (ious - plain).min()
            rows.append([name, way, side, *changes, f"{loss:.2f}", error])
    header = ["set", "trained on", "window", "plain windows", "predict_map", "worst class's change"]
    print_table("Mean IoU, percent", [*header, "log loss", "calibration error"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default=os.environ.get("RRFD_DATA"), type=Path)
    parser.add_argument("--seed", type=int, default=0, help="chooses the training crops")
    arguments = parser.parse_args()
    if arguments.data is None:
        parser.error("give the folder that holds the sets, or set RRFD_DATA")
    main(arguments.data, arguments.seed)
