"""Print docs/defects.md's table: `DefectDetector` on real parts, beside two networks."""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
import scene_peers
from PIL import Image
from report import print_table_and_targets
from sklearn.metrics import average_precision_score, roc_auc_score
from threadpoolctl import threadpool_limits

import rrfd

TARGETS = {"kolektor": (88, 93), "magnetic-tile": (76, 84)}
NETWORKS = {
    "ResNet-50": scene_peers.resnet_patches,
    "DINOv2-small": scene_peers.dinov2_patches,
    "DINOv2-small, bfloat16": partial(scene_peers.dinov2_patches, bfloat16=True),
}


def grey(path):
    return np.asarray(Image.open(path).convert("L"))


def rows(data, network):
    for name, targets in TARGETS.items():
        folder = data / "defects" / name
        good = list(map(grey, rrfd.datasets.list_images(folder / "train")))
        paths, faulty, outlines = rrfd.datasets.load_defects(folder)
        images = list(map(grey, paths))
        pairs = zip(images, outlines, strict=True)
        truth = np.concatenate([(grey(path) if path else 0 * x).ravel() > 127 for x, path in pairs])
        models = {"`DefectDetector`": rrfd.DefectDetector(n_jobs=1)}
        if network:
            models |= {peer: scene_peers.NearestPatch(f) for peer, f in NETWORKS.items()}
        for method, model in models.items():
            model.fit(good)
            with threadpool_limits(1):
                model.anomaly_map(images[0])
                start = time.perf_counter()
                maps = list(map(model.anomaly_map, images))
                milliseconds = (time.perf_counter() - start) * 1e9 / truth.size
            scores = np.array([m.max() for m in maps])
            heat = np.concatenate([m.ravel() for m in maps])
            figures = [roc_auc_score(faulty, scores), roc_auc_score(truth, heat)]
            figures = [100 * x for x in (*figures, average_precision_score(truth, heat))]
            verdicts = [""] * 3
            if isinstance(model, rrfd.DefectDetector):
                verdicts = [100 * np.mean(scores[k] > model.threshold_) for k in (faulty, ~faulty)]
                missed = np.any(np.less(figures[:2], targets))
                verdicts.append("{} / {}".format(*targets) + " (missed)" * bool(missed))
            yield name, method, *figures, f"{milliseconds:,.0f}", *verdicts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("--network", action="store_true", help="add the networks")
    arguments = parser.parse_args()
    if arguments.network:
        import torch

        torch.set_num_threads(1)
    header = ["set", "method", "image AUROC", "pixel AUROC", "pixel AP", "ms a megapixel"]
    header += ["recall", "false alarms"]
    print_table_and_targets("Defects, percent", header, rows(arguments.data, arguments.network))
