"""Print docs/phases.md's table: `Segmenter` on real scenes, beside the peers."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import scene_peers
from inputs import landsat, phases
from report import print_table_and_targets
from scoring import calibration_error
from sklearn.metrics import cohen_kappa_score, jaccard_score

import rrfd


def tasks(data):
    """Each task's name, its target, and its pairs of training scenes and test scenes."""
    for name, targets in (("uhcs", (62, 64)), ("superalloy", (65, 83))):
        train, test = phases(data / "phases" / name)
        painted = zip(phases(data / "phases" / name, "scribbles")[1], test, strict=True)
        yield f"{name}, scribbles", targets[0], [([own], [scene]) for own, scene in painted]
        yield f"{name}, masks", targets[1], [(train, test)]
    yield "landsat, polygons (kappa)", 46, [landsat(data / "landsat")]


def judged(make, trials, kappa):
    """The score and the calibration error, on the pooled labelled pixels of the test scenes."""
    truth, odds = [], []
    for train, test in trials:
        model = make().fit(*map(list, zip(*train, strict=True)))
        for image, labels in test:
            truth.append(np.searchsorted(model.classes_, labels[labels > 0]))
            odds.append(np.asarray(model.predict_map(image, output="probabilities"))[labels > 0])
    truth, odds = np.concatenate(truth), np.concatenate(odds)
    found = odds.argmax(axis=1)
    score = (
        cohen_kappa_score(truth, found) if kappa else jaccard_score(truth, found, average="macro")
    )
    return 100 * float(score), calibration_error(odds.max(axis=1), found == truth)


def at_its_best(peer, trials, kappa):
    """With the classes balanced or as labelled, chosen by the test score, which flatters a peer."""
    return max(judged(partial(peer, weight), trials, kappa)[0] for weight in ("balanced", None))


def rows(data, network):
    for name, target, trials in tasks(data):
        bands = name.startswith("landsat")
        score, error = judged(rrfd.Segmenter, trials, bands)
        row = [at_its_best(scene_peers.band_forest if bands else scene_peers.forest, trials, bands)]
        if network:
            row.append("" if bands else at_its_best(scene_peers.dinov2_regression, trials, bands))
        yield name, score, *row, error, f"{target}" + " (missed)" * (score < target)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("--network", action="store_true", help="add DINOv2-small")
    arguments = parser.parse_args()
    peers = ["forest", "DINOv2-small"][: 1 + arguments.network]
    header = ["task", "`Segmenter`", *peers, "calibration error"]
    print_table_and_targets("Mean IoU, percent", header, rows(arguments.data, arguments.network))
