"""The segmenter beside scikit-image's trainable segmentation, and the detector beside DINOv2."""

from functools import partial

import pytest
import scene_peers
from inputs import painted_scene, textures

import rrfd


@pytest.mark.parametrize(("side", "channels"), [(256, 1), (1024, 1), (1024, 3), (3000, 1)])
def bench_segmenter_map(race, side, channels):
    image, strokes = painted_scene(side, channels)
    model = rrfd.Segmenter(n_jobs=1).fit(image, strokes)
    forest = scene_peers.forest().fit([image], [strokes])
    race(
        f"`Segmenter.predict_map`, {side} × {side} {'RGB' if channels == 3 else 'grey'}",
        lambda: model.predict_map(image),
        1,
        {"scikit-image's features and a forest": (lambda: forest.predict_map(image), 1, 20)},
        "map from strokes, 1024 × 1024" if (side, channels) == (1024, 1) else None,
    )


@pytest.mark.parametrize("channels", [1, 3])
def bench_refit(race, channels):
    image, strokes = painted_scene(1024, channels)
    race(
        f"`Segmenter.fit`, 20 strokes on 1024 × 1024 {'RGB' if channels == 3 else 'grey'}",
        lambda: rrfd.Segmenter(n_jobs=1).fit(image, strokes),
        1,
        {"scikit-image's features alone": (lambda: scene_peers.basic_features(image), 1, 1)},
    )


@pytest.mark.parametrize(("side", "channels"), [(128, 1), (512, 1), (512, 3)])
def bench_detector(race, request, side, channels):
    if not request.config.getoption("--network"):
        pytest.skip("its peer is a network")
    import torch

    torch.set_num_threads(1)
    *good, image = textures(9, side, channels=channels, classes=1)
    detector, rivals = rrfd.DefectDetector(n_jobs=1).fit(good), {}
    for name, half in (("float32", False), ("bfloat16", True)):
        peer = scene_peers.NearestPatch(partial(scene_peers.dinov2_patches, bfloat16=half))
        call = partial(peer.fit(good).anomaly_map, image)
        rivals[f"nearest patch, DINOv2-small in {name}"] = call, 1, 20
    case = f"`anomaly_map`, {side} × {side} {'RGB' if channels == 3 else 'grey'}"
    race(case, lambda: detector.anomaly_map(image), 1, rivals)
