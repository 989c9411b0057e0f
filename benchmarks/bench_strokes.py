"""The segmenter beside scikit-image's trainable segmentation."""

import pytest
import scene_peers
from inputs import painted_scene, sized

import rrfd


@pytest.mark.parametrize(
    ("side", "channels"), [(256, 1), (1024, 1), (1024, 3), (sized(2048, 3000), 1)]
)
def bench_segmenter_map(race, side, channels):
    image, strokes = painted_scene(side, channels)
    model = rrfd.Segmenter(n_jobs=1).fit(image, strokes)
    forest = scene_peers.forest().fit([image], [strokes])
    race(
        f"`Segmenter.predict_map`, {side} × {side} {'RGB' if channels == 3 else 'grey'}",
        lambda: model.predict_map(image),
        1,
        {"scikit-image's features and a forest": (lambda: forest.predict_map(image), 1, 20)},
        "map from strokes, 1024 × 1024 grey" if (side, channels) == (1024, 1) else None,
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
