import numpy as np
import pytest
from textures import assert_alike, texture

import rrfd
from rrfd._radon import plan


def test_the_cache_stays_within_its_bytes(monkeypatch):
    monkeypatch.setattr(plan, "CACHE_BYTES", 1 << 20)
    plan.plans.clear()
    rrfd.describe(np.zeros((20 + i, 30)) for i in range(60))
    kept = plan.plans.plans.values()
    assert 1 < len(kept) < 60
    assert sum(one.nbytes for one in kept) == plan.plans.nbytes <= 1 << 20


@pytest.mark.parametrize("count", [1, 16])
def test_a_streamed_plan_gives_the_same_keys(monkeypatch, count):
    images = [texture((70, 61, 3))] * count
    expected = rrfd.describe(images)
    monkeypatch.setattr(plan, "_PAGE_PAIRS", 2000)
    monkeypatch.setattr(plan, "_KEPT_PAGE_BYTES", 20_000)
    plan.plans.clear()
    assert_alike(rrfd.describe(images), expected)
    (streamed,) = plan.plans.plans.values()
    assert 0 < len(streamed._pages) < streamed.page_count
    plan.plans.clear()


def test_a_line_cameras_strip_counts_past_32_bits():
    strip = np.zeros((128, 30000), np.uint8)
    radians = np.radians(np.arange(0, 180, 30))
    lines = int(np.ceil(30000 * abs(np.cos(radians)) + 128 * abs(np.sin(radians)) - 1e-6).sum())
    assert rrfd.describe([strip]).counts.sum() == lines * (lines - 1) // 2 > 2**32
