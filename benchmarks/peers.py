"""What rrfd is measured against."""

from functools import cache
from pathlib import Path

import numpy as np
from inputs import grey
from joblib import Memory, Parallel, delayed
from skimage.feature import local_binary_pattern
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.neighbors import KNeighborsClassifier

SCALES = ((8, 1), (16, 2), (24, 3))

remembered = Memory(Path(__file__).with_name("results") / "peers", verbose=0).cache


def lbp_codes(image, scales=SCALES):
    return [local_binary_pattern(image, points, radius, "uniform") for points, radius in scales]


def lbp_histogram(image):
    """Three scales of uniform LBP, square-rooted."""
    codes = zip(lbp_codes(grey(image)), SCALES, strict=True)
    counts = [np.bincount(code.astype(int).ravel(), minlength=p + 2) for code, (p, _) in codes]
    return np.sqrt(np.concatenate(counts) / counts[0].sum())


def lbp_and_colour(image):
    """With an intensity histogram, or an 8 × 8 × 8 colour one."""
    bins, count = (image // 8, 32) if image.ndim == 2 else ((image // 32) @ [64, 8, 1], 512)
    shares = np.bincount(bins.ravel(), minlength=count) / bins.size
    return np.concatenate([lbp_histogram(image), np.sqrt(shares)])


def on_all_cores(describe, images):
    return np.array(Parallel(-1, batch_size=32)(map(delayed(describe), images)))


def lbp_map(image, model, window=64, stride=8):
    """LBP once, windows' histograms from integral images of cells, and a linear model."""
    rows, columns = np.array(image.shape[:2]) // stride
    cell = (np.arange(rows * stride) // stride * columns)[:, None] + np.arange(
        columns * stride
    ) // stride
    counts = np.hstack(
        [
            np.bincount(
                (cell * (p + 2) + code.astype(int)).ravel(), minlength=rows * columns * (p + 2)
            ).reshape(-1, p + 2)
            for code, (p, _) in zip(lbp_codes(grey(image)), SCALES, strict=True)
        ]
    )
    total = np.pad(counts.reshape(rows, columns, -1), ((1, 0), (1, 0), (0, 0))).cumsum(0).cumsum(1)
    k = window // stride
    sums = total[k:, k:] - total[:-k, k:] - total[k:, :-k] + total[:-k, :-k]
    labels = model.predict(np.sqrt(sums.reshape(-1, sums.shape[2]) / window**2)).reshape(
        sums.shape[:2]
    )
    return np.pad(labels, (k // 2, k - k // 2 - 1), "edge").repeat(stride, 0).repeat(stride, 1)


@cache
def network(name="facebook/dinov2-small"):
    from transformers import AutoModel

    return AutoModel.from_pretrained(name).eval()


def network_input(images):
    """A stack of 8-bit images, (n, H, W, 1 or 3), as ImageNet's networks take it."""
    import torch

    batch = (images / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    return torch.from_numpy(batch).float().permute(0, 3, 1, 2)


def dinov2(images, bfloat16=False):
    """DINOv2-small's pooled output at 224 × 224, at unit length."""
    import torch
    from inputs import resized

    vectors = []
    for start in range(0, len(images), 16):
        batch = np.array(
            [np.atleast_3d(resized(image, (224, 224))) for image in images[start : start + 16]]
        )
        with torch.inference_mode(), torch.autocast("cpu", enabled=bfloat16):
            output = network()(network_input(batch)).pooler_output
        vectors.append(torch.nn.functional.normalize(output.float()).numpy())
    return np.concatenate(vectors).astype(float)


def best_accuracy(vectors, labels, splits, tested=None):
    """The best mean accuracy of three classifiers, chosen by the test score, which flatters a peer.

    They are nearest neighbour, shrinkage LDA and kernel ridge. `tested` replaces the test vectors.
    """
    tested, scores = vectors if tested is None else tested, []
    for train, test in splits:
        x, y, new = vectors[train], labels[train], tested[test]
        answers = [KNeighborsClassifier(1).fit(x, y).predict(new), _kernel_ridge(x, y, new)]
        if len(x) > len(set(y)):
            answers.append(LinearDiscriminantAnalysis("lsqr", "auto").fit(x, y).predict(new))
        scores.append([np.mean(answer == labels[test]) for answer in answers])
    return np.mean(scores, axis=0).max()


def _kernel_ridge(x, y, new):
    among, classes = euclidean_distances(x, squared=True), np.unique(y)
    weights = np.linalg.solve(
        np.exp(-among / among.mean() / 4) + 1e-3 * np.eye(len(x)), y[:, None] == classes
    )
    return classes[
        (np.exp(-euclidean_distances(new, x, squared=True) / among.mean() / 4) @ weights).argmax(
            axis=1
        )
    ]
