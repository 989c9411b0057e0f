"""What the maps of whole scenes are measured against."""

import numpy as np
from peers import network, network_input, remembered
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage.feature import multiscale_basic_features
from skimage.transform import resize
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

MOST_PIXELS = 50_000  # that a peer is fitted to
BANK = 4000  # good patches that `NearestPatch` keeps


def basic_features(image):
    """scikit-image's features for trainable segmentation, on one thread."""
    standard = ((image - image.mean()) / image.std()).astype(np.float32)
    axis = -1 if image.ndim == 3 else None
    options = {"sigma_min": 1, "sigma_max": 16, "channel_axis": axis, "workers": 1}
    return multiscale_basic_features(standard, **options)


def whole_patches(image):
    """DINOv2's input: the image at the nearest size that its patches fill."""
    return network_input([image], [14 * max(1, round(side / 14)) for side in image.shape[1::-1]])


def patch_grid(model, batch):
    import torch

    with torch.inference_mode():
        tokens = model(batch).last_hidden_state[0, 1:]
    return tokens.float().numpy().reshape(batch.shape[2] // 14, batch.shape[3] // 14, -1)


def dinov2_patches(image, bfloat16=False):
    """DINOv2-small's patch vectors, of the image at about its full size: (rows, columns, 384)."""
    import torch

    with torch.autocast("cpu", enabled=bfloat16):
        return patch_grid(network(), whole_patches(image))


class PixelPeer:
    """A classifier on a grid of features, with its votes enlarged to the image and smoothed."""

    def __init__(self, features, classifier, smoothing):
        self.features, self.classifier, self.smoothing = features, classifier, smoothing

    def fit(self, images, labels):
        rng, rows, truth = np.random.default_rng(0), [], []
        for image, marks in zip(images, labels, strict=True):
            ys, xs = rng.permutation(np.argwhere(marks))[: MOST_PIXELS // len(images)].T
            grid = self.features(image)
            rows.append(grid[ys * len(grid) // len(image), xs * grid.shape[1] // image.shape[1]])
            truth.append(marks[ys, xs])
        self.classes_ = self.classifier.fit(np.vstack(rows), np.hstack(truth)).classes_
        return self

    def predict_map(self, image, output="labels"):
        grid = self.features(image)
        votes = self.classifier.predict_proba(grid.reshape(-1, grid.shape[2]))
        votes = votes.reshape(*grid.shape[:2], -1).astype(np.float32)
        if grid.shape[:2] != image.shape[:2]:
            votes = resize(votes, image.shape[:2], order=1)
        votes = gaussian_filter(votes, self.smoothing, axes=(0, 1))
        return self.classes_[votes.argmax(axis=2)] if output == "labels" else votes


def forest(class_weight="balanced", features=basic_features):
    trees = RandomForestClassifier(50, max_depth=10, class_weight=class_weight, random_state=0)
    return PixelPeer(features, trees, 2)


def band_forest(class_weight):
    """A forest on a masked scene's bands."""
    return forest(class_weight, lambda image: image.filled(0))


def dinov2_regression(class_weight):
    regression = LogisticRegression(C=0.01, class_weight=class_weight, max_iter=100)
    return PixelPeer(remembered(dinov2_patches), make_pipeline(StandardScaler(), regression), 0)


def resnet_patches(image):
    """ResNet-50's stages 2 and 3, each averaged over 3 × 3, at the finer one's size."""
    import torch
    from torch.nn.functional import avg_pool2d, interpolate

    batch = network_input([image])
    with torch.inference_mode():
        resnet = network("microsoft/resnet-50")
        fine = resnet.encoder.stages[1](resnet.encoder.stages[0](resnet.embedder(batch)))
        fine, coarse = (avg_pool2d(x, 3, 1, 1) for x in (fine, resnet.encoder.stages[2](fine)))
        both = torch.cat([fine, interpolate(coarse, fine.shape[2:], mode="bilinear")], 1)
    return both[0].permute(1, 2, 0).numpy()


class NearestPatch:
    """PatchCore's recipe: each patch's distance to the nearest of up to 4,000 good ones."""

    def __init__(self, patches):
        self.patches = patches

    def fit(self, images):
        rng = np.random.default_rng(0)
        grids, most = map(self.patches, images), MOST_PIXELS // len(images)
        good = np.concatenate([rng.permutation(np.vstack(grid))[:most] for grid in grids])
        # Farthest first, in a random projection.
        points = good @ rng.standard_normal((good.shape[1], 128), np.float32)
        lengths, gaps, chosen = np.square(points).sum(axis=1), np.inf, [0]
        for _ in range(min(BANK, len(good)) - 1):
            last = chosen[-1]
            gaps = np.minimum(gaps, lengths - 2 * (points @ points[last]) + lengths[last])
            chosen.append(gaps.argmax())
        self.bank = good[chosen]
        self.halves = np.square(self.bank).sum(axis=1) / 2
        return self

    def anomaly_map(self, image):
        return self.heat(self.patches(image), image.shape)

    def heat(self, grid, shape):
        rows = grid.reshape(-1, grid.shape[2])
        squares = np.square(rows).sum(axis=1) - 2 * (rows @ self.bank.T - self.halves).max(axis=1)
        cells = np.sqrt(squares.clip(0)).reshape(grid.shape[:2])
        heat = Image.fromarray(cells).resize(shape[1::-1], Image.Resampling.BILINEAR)
        return gaussian_filter(np.asarray(heat), 4)
