"""The transformer, the classifier and maps."""

import numpy as np
import peers
import pytest
from inputs import mosaic_layout, textures
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

import rrfd


def bench_transformer(race, request):
    images = textures(256, 200)
    rivals = {"three-scale LBP": (lambda: list(map(peers.lbp_histogram, images[:8])), 8, 12)}
    if request.config.getoption("--network"):
        import torch

        torch.set_num_threads(1)
        peers.dinov2(images[:1])
        rivals["DINOv2-small"] = (lambda: peers.dinov2(images[:4]), 4, 100)
    transformer = rrfd.RRFDTransformer(n_jobs=1).fit(images)
    race(
        "`RRFDTransformer`, 256 of 200 × 200 RGB",
        lambda: transformer.transform(images),
        256,
        rivals,
        "vectors, 200 × 200 RGB",
    )


def bench_a_job_of_curets_size(race):
    labels = np.arange(61 * 46) % 61
    train, test = (textures(len(labels), 200, classes=61, seed=seed) for seed in (0, 1))

    def peer():
        vectors = [peers.on_all_cores(peers.lbp_histogram, images) for images in (train, test)]
        return SVC().fit(vectors[0], labels).predict(vectors[1])

    race(
        "`RRFDClassifier`, fit and predict, 61 × (46 + 46) images, all cores",
        lambda: rrfd.RRFDClassifier().fit(train, labels).predict(test),
        1,
        {"three-scale LBP + `SVC`": (peer, 1, 5)},
        "fit and predict, 5,612 images",
        blas=None,
    )


def bench_one_prediction(race):
    images, labels = textures(501, 200, classes=20), np.arange(500) % 20
    model = rrfd.RRFDClassifier(n_jobs=1).fit(images[:500], labels)
    svm = SVC().fit(peers.on_all_cores(peers.lbp_histogram, images[:500]), labels)
    rivals = {
        "three-scale LBP + `SVC`": (lambda: svm.predict([peers.lbp_histogram(images[500])]), 1, 5)
    }
    race(
        "`predict`, one 200 × 200 RGB image, 500 in training",
        lambda: model.predict(images[500:]),
        1,
        rivals,
        "predict, one image",
    )


@pytest.mark.parametrize("channels", [1, 3])
def bench_map(race, channels):
    crops, labels = textures(200, 64, channels=channels, classes=5), np.arange(200) % 5
    layers = textures(5, 1024, channels=channels, classes=5)
    image = np.take_along_axis(
        layers,
        mosaic_layout(1024, 5, np.random.default_rng(0)).reshape(
            1, 1024, 1024, *[1] * (channels > 1)
        ),
        0,
    )[0]
    model = rrfd.RRFDClassifier(n_jobs=1).fit(crops, labels)
    linear = LogisticRegression().fit(list(map(peers.lbp_histogram, crops)), labels)
    rivals = {"three-scale LBP + integral images": (lambda: peers.lbp_map(image, linear), 1, 2)}
    kind = "RGB" if channels == 3 else "grey"
    race(
        f"`predict_map`, 1024 × 1024 {kind}",
        lambda: model.predict_map(image),
        1,
        rivals,
        "map, 1024 × 1024 RGB" if channels == 3 else None,
    )
