"""How near each kernel runs to the core's arithmetic limit.

The peer is BLAS doing as many operations as the kernel's formula has. BLAS keeps the multiply-add
units full; a core also has as many again for other operations, so those count a half.
"""

import numpy as np
import pytest
from inputs import textures

import rrfd
from rrfd._core import kernels
from rrfd._features import local
from rrfd._features.embedding import Embedding
from rrfd._features.settings import Settings
from rrfd._io.batches import make_batch
from rrfd._io.sources import source
from rrfd._radon import keys
from rrfd._radon.plan import Plan
from rrfd._radon.projection import integrate

PIXELS, PAIRS = 200 * 200, 1_118_260


@pytest.mark.parametrize("kernel", ["projection", "pairs", "moments", "local key", "logarithm"])
def bench_kernel(race, kernel):
    images = textures(kernels.FLOAT_LANES, 200)
    pictures = [source(image).open() for image in images]
    batch, plan = make_batch(pictures), Plan(pictures[0], Settings(), False)
    table = kernels.RadonPixels(keys.radon_pixels(batch, plan, "mean", 1), plan.symmetries, False)
    described = rrfd.describe(images, local=True)[np.arange(512) % len(images)]
    call, count, multiply_adds, dtype = {
        # Four oblique angles: 6 multiply-adds and 13 other operations for a pixel's channels.
        "projection": (lambda: integrate(batch, plan.fan, 1), len(images), 4 * PIXELS * 9.5, "f4"),
        # 32 operations and two divisions, of about ten each, for the pairs that cross.
        "pairs": (lambda: plan._list_page(0), 1, 931_000 * 26, "f8"),
        "moments": (
            lambda: table.sum_page(plan.page(0), keys._trios(3)),
            len(images),
            PAIRS * 13,
            "f4",
        ),
        # 561 products; 46 roots and divisions, of about ten each; 460 other operations. The
        # pyramid takes 140 of those for every pixel, and the rest are for half of the pixels.
        "local key": (
            lambda: local.local_key(batch, True, 1, 1),
            len(images),
            PIXELS * ((561 + 460 + 230 - 70) / 2 + 70),
            "f4",
        ),
        # Twice two matrices, of 27 and 18 rows: 5 n³ / 3 to reflect, and 16 resolvents of n² / 2.
        "logarithm": (
            lambda: Embedding(3).local(described),
            512,
            2 * sum(5 * n**3 / 3 + 8 * n**2 + 160 * n for n in (27, 18)),
            "f8",
        ),
    }[kernel]
    a, b = np.ones((2, 1200, 1200), dtype)
    race(
        f"kernel: {kernel}",
        call,
        count,
        {"arithmetic limit": (lambda: a @ b, 1200**3 / multiply_adds, None)},
    )
