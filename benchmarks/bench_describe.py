"""describe and radon. Times are for one image, on one thread."""

import subprocess
import sys
from functools import partial
from importlib import import_module

import numpy as np
import pytest
from inputs import grey, textures
from peers import SCALES, lbp_codes
from PIL import Image

import rrfd
from rrfd import _core
from rrfd._radon.plan import plans

describe = partial(rrfd.describe, n_jobs=1)


def lbp(images, target):
    few = [
        grey(np.asarray(image, np.uint8)) for image in images[: max(1, 400_000 // images[0].size)]
    ]
    return {
        "LBP(8, 1)": (lambda: [lbp_codes(image, SCALES[:1]) for image in few], len(few), target)
    }


def name(images):
    count, height, width = images.shape[:3]
    kind = "RGB" if images.ndim == 4 else "grey"
    return f"`describe`, {count:,} of {height} × {width} {kind} {images.dtype}"


@pytest.mark.parametrize(
    ("count", "height", "width", "channels", "dtype", "target"),
    [
        (256, 200, 200, 3, "u1", 15),
        (256, 160, 250, 3, "u1", 10),
        *((256, 200, 200, 3, dtype, 4) for dtype in ("u2", "f4", "f8")),
        (256, 200, 200, 1, "u1", 4),
        (10_000, 32, 32, 3, "u1", None),
        (10_000, 64, 64, 3, "u1", 4),
        (1, 128, 16384, 3, "u1", None),
        (256, 97, 131, 3, "u1", 4),
        (16, 511, 769, 3, "u1", 4),
        (4, 2048, 2048, 3, "u1", 4),
        *(
            (1, *shape, 3, "u1", 4)
            for shape in (
                (128, 128),
                (129, 135),
                (200, 200),
                (1024, 1024),
                (4096, 4096),
            )
        ),
    ],
)
def bench_arrays(race, count, height, width, channels, dtype, target):
    images = textures(count, height, width, channels, dtype)
    race(
        name(images),
        lambda: describe(images),
        count,
        lbp(images, target),
        "describe, 200 × 200 RGB" if target == 15 else None,
    )


@pytest.mark.parametrize("instruction_set", _core.AVAILABLE[1:])
def bench_other_instruction_sets(race, monkeypatch, request, instruction_set):
    for module in [
        m for n, m in sys.modules.items() if n.startswith("rrfd.") and "kernels" in vars(m)
    ]:
        monkeypatch.setattr(module, "kernels", import_module(f"rrfd._core.{instruction_set}"))
    plans.clear()
    request.addfinalizer(plans.clear)
    images = textures(256, 200)
    race(
        f"{name(images)}, {instruction_set}",
        lambda: describe(images),
        256,
        lbp(images, 7 if instruction_set == "avx2" else None),
    )


@pytest.mark.parametrize("side", [64, 128, 200, 1024])
@pytest.mark.parametrize("new", ["shape", "mask"])
def bench_new_geometry(race, side, new):
    images = [
        image[: side - 4 + i, : side + 4 - i].copy()
        for i, image in enumerate(textures(8, side + 4))
    ]
    masks = (
        [np.hypot(*(np.indices(x.shape[:2]) - side / 2)) < 0.55 * side for x in images]
        if new == "mask"
        else None
    )

    def ours():
        plans.clear()
        describe(images, masks=masks)

    race(f"`describe`, about {side} × {side} RGB, each a new {new}", ours, 8, lbp(images, 1))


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
    lines = astra.create_proj_geom(
        "parallel", 1, len(rrfd.radon(image, [0])), np.radians(np.arange(180))
    )
    projector = astra.create_projector("linear", lines, astra.create_vol_geom(side, side))
    peers = {
        "ASTRA `linear`": (
            lambda: astra.data2d.delete(astra.create_sino(image, projector)[0]),
            1,
            15,
        ),
        "scikit-image": (lambda: radon(image, circle=False), 1, 50),
    }
    race(
        f"`radon`, {side} × {side}, 180 angles",
        lambda: rrfd.radon(image, n_jobs=1),
        1,
        peers,
        "radon, 511 × 511" if side == 511 else None,
    )


def bench_import(race):
    def python(code):
        return lambda: subprocess.run([sys.executable, "-c", code], check=True)

    ours = python("import rrfd, numpy; rrfd.describe(numpy.ones((1, 200, 200, 3)))")
    peer = python("import numpy, scipy.linalg, time; time.sleep(0.1)")
    race(
        "`import rrfd` and a first `describe`",
        ours,
        1,
        {"importing NumPy and `scipy.linalg`, + 100 ms": (peer, 1, 1)},
    )
