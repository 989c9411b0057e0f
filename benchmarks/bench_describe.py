"""describe and radon. Times are for one image, on one thread."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from inputs import textures
from peers import one_scale_lbp
from PIL import Image
from summary import INSTRUCTION_SETS

import rrfd
from rrfd import _core
from rrfd._radon.plan import plans

describe = partial(rrfd.describe, n_jobs=1)


def name(images):
    count, height, width = images.shape[:3]
    kind = "RGB" if images.ndim == 4 else "grey"
    return f"`describe`, {count:,} of {height} × {width} {kind} {images.dtype}"


@pytest.mark.parametrize(
    ("count", "height", "width", "channels", "dtype", "target"),
    [
        (256, 160, 250, 3, "u1", 10),
        *((256, 200, 200, 3, dtype, 4) for dtype in ("u2", "f4", "f8")),
        (256, 200, 200, 1, "u1", 4),
        (10_000, 32, 32, 3, "u1", None),
        (10_000, 64, 64, 3, "u1", 4),
        (1, 128, 16384, 3, "u1", None),
        (256, 97, 131, 3, "u1", 4),
        (16, 511, 769, 3, "u1", 4),
        (4, 2048, 2048, 3, "u1", 4),
        (1, 129, 135, 3, "u1", 4),
        *((1, side, side, 3, "u1", 4) for side in (128, 200, 1024, 4096)),
    ],
)
def bench_arrays(race, count, height, width, channels, dtype, target):
    images = textures(count, height, width, channels, dtype)
    race(name(images), partial(describe, images), count, one_scale_lbp(images, target))


@pytest.mark.parametrize("instruction_set", _core.AVAILABLE[1:])
def bench_other_instruction_sets(race, use_kernels, instruction_set):
    use_kernels(instruction_set)
    images = textures(256, 200)
    peers = one_scale_lbp(images, 7 if instruction_set == "avx2" else None)
    case = f"{name(images)}, {INSTRUCTION_SETS[instruction_set]}"
    race(case, partial(describe, images), 256, peers)


@pytest.mark.parametrize("side", [64, 128, 200, 1024])
@pytest.mark.parametrize("new", ["shape", "mask"])
def bench_new_geometry(race, side, new):
    larger, masks = textures(8, side + 4), None
    images = [image[: side - 4 + i, : side + 4 - i].copy() for i, image in enumerate(larger)]
    if new == "mask":
        masks = [np.hypot(*(np.indices(x.shape[:2]) - side / 2)) < 0.55 * side for x in images]

    def ours():
        plans.clear()
        describe(images, masks=masks)

    case = f"`describe`, about {side} × {side} RGB, each a new {new}"
    race(case, ours, 8, one_scale_lbp(images, 1))


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def bench_files(race, tmp_path, suffix):
    images, paths = textures(256, 200), [tmp_path / f"{i}.{suffix}" for i in range(256)]
    for image, path in zip(images, paths, strict=True):
        Image.fromarray(image).save(path)

    def parts():
        for path in paths:
            np.asarray(Image.open(path))
        describe(images)

    race(
        f"`describe`, 256 {suffix} files of 200 × 200",
        lambda: describe(paths),
        256,
        {"decoding + describing": (parts, 256, 1 / 1.1)},
    )


@pytest.mark.parametrize("side", [200, 511, 1024])
def bench_radon(race, side):
    import astra
    from skimage.transform import radon

    image = textures(1, side, channels=1, dtype=np.float32)[0]
    bins, angles = len(rrfd.radon(image, [0])), np.radians(np.arange(180))
    lines = astra.create_proj_geom("parallel", 1, bins, angles)
    projector = astra.create_projector("linear", lines, astra.create_vol_geom(side, side))

    def with_astra():
        astra.data2d.delete(astra.create_sino(image, projector)[0])

    peers = {
        "ASTRA `linear`": (with_astra, 1, 15),
        "scikit-image": (partial(radon, image, circle=False), 1, 50),
    }
    race(f"`radon`, {side} × {side}, 180 angles", partial(rrfd.radon, image, n_jobs=1), 1, peers)


def bench_import(race):
    def python(code):
        return lambda: subprocess.run([sys.executable, "-c", code], check=True)

    ours = python("import rrfd, numpy; rrfd.describe(numpy.ones((1, 200, 200, 3)))")
    peers = {"importing NumPy and `scipy.linalg`": (python("import numpy, scipy.linalg"), 1, 1)}
    race("`import rrfd` and a first `describe`", ours, 1, peers, memory=False)
