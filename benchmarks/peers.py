"""What rrfd is measured against."""

from functools import cache, partial

import numpy as np
from inputs import RESULTS, grey, resized
from joblib import Memory, Parallel, delayed
from skimage.feature import local_binary_pattern
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.neighbors import KNeighborsClassifier

SCALES = ((8, 1), (16, 2), (24, 3))

remembered = Memory(RESULTS / "peers", verbose=0).cache


def lbp_codes(image, scales=SCALES):
    return [local_binary_pattern(image, points, radius, "uniform") for points, radius in scales]


def one_scale_lbp(images, target):
    """LBP(8, 1)'s codes as the peer in a race, on a few of the images, already in grey."""
    few = [grey(np.uint8(image)) for image in images[: max(1, 400_000 // images[0].size)]]
    call = lambda: [lbp_codes(image, SCALES[:1]) for image in few]  # noqa: E731
    return {"LBP(8, 1)": (call, len(few), target)}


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
    y, x = np.ogrid[: rows * stride, : columns * stride]
    cell, counts = y // stride * columns + x // stride, []
    for code, (points, _) in zip(lbp_codes(grey(image)), SCALES, strict=True):
        bins = cell * (points + 2) + code.astype(int)
        counts.append(np.bincount(bins.ravel(), minlength=rows * columns * (points + 2)))
    counts = np.dstack([count.reshape(rows, columns, -1) for count in counts])
    total = np.pad(counts, ((1, 0), (1, 0), (0, 0))).cumsum(0).cumsum(1)
    k = window // stride
    sums = total[k:, k:] - total[:-k, k:] - total[k:, :-k] + total[:-k, :-k]
    vectors = np.sqrt(sums.reshape(-1, sums.shape[2]) / window**2)
    labels = model.predict(vectors).reshape(sums.shape[:2])
    return np.pad(labels, (k // 2, k - k // 2 - 1), "edge").repeat(stride, 0).repeat(stride, 1)


@cache
def network(name="facebook/dinov2-small", **options):
    from transformers import AutoModel

    return AutoModel.from_pretrained(name, **options).eval()


def fastest_dinov2():
    """On docs/speed.md's processor, this beats autocast, SDPA and float32."""
    return network(dtype="bfloat16", attn_implementation="eager")


def network_input(images, size=None):
    """8-bit images as ImageNet's networks take them, resized to (width, height) if it is given."""
    import torch

    stack = np.array([np.atleast_3d(resized(image, size) if size else image) for image in images])
    mean, spread = 255 * np.float32([(0.485, 0.456, 0.406), (0.229, 0.224, 0.225)])
    return torch.from_numpy((stack - mean) / spread).permute(0, 3, 1, 2)


def dinov2(images, bfloat16=False):
    """DINOv2-small's pooled output at 224 × 224, at unit length."""
    import torch

    vectors = []
    for start in range(0, len(images), 16):
        batch = network_input(images[start : start + 16], (224, 224))
        with torch.inference_mode(), torch.autocast("cpu", enabled=bfloat16):
            output = network()(batch).pooler_output
        vectors.append(torch.nn.functional.normalize(output.float()).numpy())
    return np.concatenate(vectors).astype(float)


def dinov2_call(images):
    """A call that only runs DINOv2-small, on these images as one prepared batch."""
    import torch

    batch = network_input(images, (224, 224)).bfloat16()
    return partial(torch.inference_mode()(fastest_dinov2().forward), batch)


def resnet18_call(images):
    """A call that only runs ResNet-18 in ONNX Runtime, on these images as one prepared batch."""
    import onnxruntime

    if not (path := RESULTS / "resnet18.onnx").exists():
        _export_resnet18(path)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return partial(session.run, ["vectors"], {"pixels": network_input(images).contiguous().numpy()})


def _export_resnet18(path):
    """Up to the pooled vector. Its weights are random, as only its time is wanted."""
    import torch
    from transformers import ResNetConfig, ResNetModel

    layout = ResNetConfig(layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512])
    path.parent.mkdir(exist_ok=True)
    torch.onnx.export(
        ResNetModel(layout).eval(),
        (torch.zeros(1, 3, 224, 224),),
        unfinished := path.with_suffix(".partial"),
        input_names=["pixels"],
        output_names=["grid", "vectors"],
        dynamic_axes={"pixels": {0: "images"}},
        dynamo=False,  # the newer exporter needs onnxscript too
    )
    unfinished.replace(path)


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
    width = 4 * among.mean()
    weights = np.linalg.solve(np.exp(-among / width) + 1e-3 * np.eye(len(x)), y[:, None] == classes)
    scores = np.exp(-euclidean_distances(new, x, squared=True) / width) @ weights
    return classes[scores.argmax(axis=1)]
