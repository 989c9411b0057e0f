"""The detector beside nearest patches with DINOv2."""

from functools import partial

import peers
import pytest
import scene_peers
from inputs import textures

import rrfd


@pytest.mark.usefixtures("network")
@pytest.mark.parametrize(
    ("side", "channels", "kind"), [(128, 1, "grey"), (512, 1, "grey"), (512, 3, "RGB")]
)
def bench_detector(race, side, channels, kind):
    *good, image = textures(9, side, channels=channels, classes=1)
    detector = rrfd.DefectDetector(n_jobs=1).fit(good)

    def patches(batch):
        return scene_peers.patch_grid(peers.fastest_dinov2(), batch)

    def prepared(image):
        return scene_peers.whole_patches(image).bfloat16()

    enough = 1 + scene_peers.BANK * 14**2 // side**2  # images, to fill the peer's bank
    nearest = scene_peers.NearestPatch(patches).fit([prepared(one) for one in good[:enough]])
    batch = prepared(image)

    def peer():
        return nearest.heat(patches(batch), image.shape)

    size = f"{side} × {side} {kind}"
    rivals = {"nearest patch, DINOv2-small in bfloat16": (peer, 1, 20)}
    headline = f"map of defects, {size}" if kind == "RGB" else None
    race(f"`anomaly_map`, {size}", partial(detector.anomaly_map, image), 1, rivals, headline)
