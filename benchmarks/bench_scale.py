"""Large jobs and interrupts, each in a process of its own under a cap on memory and time."""

import json
import os
import signal
import subprocess
import sys
import time
import zlib
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pytest
import tifffile
from inputs import painted_scene, sized, textures

import rrfd

PRELUDE = """
import json, resource, signal, sys, time
import numpy as np, rrfd
from inputs import textures
from timing import peak_megabytes, seconds
resource.setrlimit(resource.RLIMIT_DATA, (8 << 30, 8 << 30))
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell would ignore it
labels = np.arange(100_000) % 10
"""
MODEL = "model = rrfd.RRFDClassifier().fit(textures(100, 64, classes=10), labels[:100])\n"
# Maps work a tile at a time, so a few tiles each way show the memory that any number would take.
SIDE, LENGTH = sized(5000, 10_000), sized(20_000, 100_000)
HUGE = f"x = np.tile(textures(1, 1000)[0], ({SIDE // 1000}, {SIDE // 1000}, 1))\n"
STRIP = f"""
detector = rrfd.DefectDetector().fit(textures(20, 512, channels=1, classes=1))
x = np.tile(textures(1, 512, channels=1)[0], (8, {LENGTH // 512 + 1}))[:, :{LENGTH}]
"""
MAP_CEILINGS = 1.2 * SIDE**2 / 1e6, 1000 + SIDE**2 / 1e6
STRIP_CEILINGS = 60 * LENGTH / 100_000, 1000


def launch(code):
    return subprocess.Popen(
        [sys.executable, "-c", PRELUDE + code],
        cwd=Path(__file__).parent,
        stdout=subprocess.PIPE,
        text=True,
    )


def measure(setup, call):
    """Seconds, and megabytes beyond the input."""
    process = launch(
        f"{setup}\ntook = []\n"
        f"rise = peak_megabytes(lambda: took.append(seconds(lambda: {call})))\n"
        "print(json.dumps([took[0], rise]))"
    )
    try:
        return json.loads(process.communicate(timeout=300)[0])
    finally:
        process.kill()


JOBS = {
    "`describe(local=True)`, 24 megapixels RGB": (
        "x = textures(1, 4000, 6000)",
        "rrfd.describe(x, local=True)",
        5,
        1000,
    ),
    "`describe(local=True)`, 128 × 16384 RGB": (
        "x = textures(1, 128, 16384)",
        "rrfd.describe(x, local=True)",
        5,
        1000,
    ),
    "`describe`, 10,000 distinct shapes": (
        "x = textures(1, 120)[0]",
        "[len(rrfd.describe(x[:20 + i, :20 + j] for j in range(100))) for i in range(100)]",
        30,
        250,
    ),
    "`fit`, 100,000 tiles of 64 × 64 RGB": (
        "x = textures(100_000, 64, classes=10)",
        "rrfd.RRFDClassifier().fit(x, labels)",
        120,
        2750,
    ),
    f"`predict_map`, {SIDE:,} × {SIDE:,} RGB, with its {SIDE**2 // 10**6} MB result": (
        MODEL + HUGE,
        "model.predict_map(x, output='indices')",
        *MAP_CEILINGS,
    ),
    "`segment`, the same": (HUGE, "rrfd.segment(x, 3)", *MAP_CEILINGS),
    f"`anomaly_map`, 4,096 × {LENGTH:,} grey, into `out`": (
        STRIP + "out = np.ones(x.shape, np.float32)",
        "detector.anomaly_map(x, out)",
        *STRIP_CEILINGS,
    ),
    "`find`, the same": (STRIP, "detector.find(x)", *STRIP_CEILINGS),
    "`DefectDetector.fit`, 5,000 of 256 × 256 grey": (
        "x = textures(5000, 256, channels=1, classes=1)",
        "rrfd.DefectDetector().fit(x)",
        60,
        1000,
    ),
    "`kneighbors`, one query among 100,000": (
        "x = textures(1000, 200, classes=61); index = rrfd.TextureIndex().fit(x)\n"
        "noise = np.random.default_rng(0).normal(0, 0.02, (100_000, 617))\n"
        "from rrfd._learn.index import Index; vectors = index.vectors_.repeat(100, 0) + noise\n"
        "index._holding(Index(index._model.vectoriser, vectors, [''] * 100_000))",
        "index.kneighbors(x[:1], 10)",
        0.05,
        50,
    ),
    "`suggest`, 20 from a stream of 100,000 of 32 × 32 RGB": (
        "model = rrfd.RRFDClassifier().fit(textures(100, 32, classes=10), labels[:100])\n"
        "x = textures(10, 132, classes=10, seed=1)\n"
        "stream = (x[k, i : i + 32, j : j + 32] for i, j, k in np.ndindex(100, 100, 10))",
        "model.suggest(stream, 20)",
        None,
        None,
    ),
}


@pytest.mark.parametrize("case", JOBS)
def bench_large_job(bound, case):
    setup, call, most_seconds, most_megabytes = JOBS[case]
    took, megabytes = measure(setup, call)
    bound(f"{case}: time", took, "s", most_seconds)
    bound(f"{case}: memory", megabytes, "MB", most_megabytes)


def bench_long_table(bound, tmp_path):
    rows = ["file,label,group"]
    for i in range(100_000):
        (tmp_path / f"{i}.png").touch()
        rows.append(f"{i}.png,class {i % 10},specimen {i // 100}")
    (table := tmp_path / "labels.csv").write_text("\n".join(rows))
    took, megabytes = measure("from rrfd.datasets import load_table", f"load_table({str(table)!r})")
    bound("`load_table`, 100,000 rows: time", took, "s", None)
    bound("`load_table`, 100,000 rows: memory", megabytes, "MB", None)


@pytest.mark.parametrize(
    ("what", "usual", "tenfold"),
    [("pixels", "4, 1000, 1000", "4, 3162, 3162"), ("images", "500, 200", "5000, 200")],
)
def bench_growth(bound, what, usual, tenfold):
    call = "rrfd.describe(x, local=True)"
    small, large = (measure(f"x = textures({size})", call) for size in (usual, tenfold))
    for i, cost in enumerate(("time", "memory")):
        bound(f"`describe`, ten times the {what}: {cost}", large[i] / small[i], "×", 12)


@pytest.mark.parametrize("n_jobs", [1, None])
@pytest.mark.parametrize(
    ("name", "setup", "call"),
    [
        (
            "describe",
            "x = [textures(1, 200)[0]] * 50_000",
            "rrfd.describe(x, local=True, n_jobs={})",
        ),
        ("describe, fine angles", "x = textures(2, 1000)", "rrfd.describe(x, 1, n_jobs={})"),
        ("radon", "x = textures(1, 6000)[0]", "rrfd.radon(x, np.arange(1800) / 10, {})"),
        (
            "pairwise_distances",
            "x = rrfd.describe(textures(9000, 64))",
            "rrfd.pairwise_distances(x, None, 'paper', {})",
        ),
        (
            "fit",
            "x = textures(3000, 64, classes=10)",
            "rrfd.RRFDClassifier(n_jobs={}).fit(x, labels[:3000])",
        ),
        (
            "paper_classifier",
            "x = textures(2800, 64, classes=10)",
            "rrfd.paper_classifier(n_jobs={}).fit(x, labels[:2800])",
        ),
        ("segment", HUGE, "rrfd.segment(x, 3, n_jobs={})"),
    ],
    ids=lambda value: value[:22],
)
def bench_interrupt(bound, name, setup, call, n_jobs):
    """The longest wait among interrupts at several points of the call."""
    process = launch(
        f"{setup}\nwhile True:\n"
        "    try:\n        print(flush=True)\n"
        f"        while True: {call.format(n_jobs)}\n"
        "    except KeyboardInterrupt: pass"
    )
    try:
        process.stdout.readline()
        waits = []
        for delay in sized((0.4, 1.7), (1.0, 0.3, 1.7, 2.4)):
            time.sleep(delay)
            sent = time.perf_counter()
            process.send_signal(signal.SIGINT)
            assert process.stdout.readline() == "\n"
            waits.append(time.perf_counter() - sent)
    finally:
        process.kill()
    bound(f"Ctrl-C, {name}, n_jobs={n_jobs}", max(waits), "s", 0.5)


def write_scene(path, height, width, layout):
    """A compressed RGB TIFF of three textures, written without ever being held."""
    blocks = textures(3, 512, classes=3)
    starts = range(0, height, 512), range(0, width, 512)
    if layout == "tiles":
        parts = (blocks[(y + x) // 4096 % 3] for y in starts[0] for x in starts[1])
        options = {"tile": (512, 512)}
    else:
        band = np.hstack([blocks[x // 4096 % 3] for x in starts[1]])[:, :width]
        strips = [zlib.compress(band[y : y + 16].tobytes(), 1) for y in range(0, 512, 16)]
        parts, options = islice(cycle(strips), height // 16), {"rowsperstrip": 16}
    options |= {"compression": "zlib", "compressionargs": {"level": 1}, "bigtiff": True}
    tifffile.imwrite(path, parts, shape=(height, width, 3), dtype="u1", **options)


@pytest.mark.parametrize("layout", ["tiles", "strips"])
@pytest.mark.parametrize("how", ["--model segmenter", "--model classifier", "-n 3"])
def bench_a_scene_from_file_to_file(bound, tmp_path, how, layout):
    """The whole process's peak. RRFD_SCENE_ROWS gives a scene of that height, 40,000 wide.

    4,096 rows are two rows of tiles. By default only the fastest map gets the full width.
    """
    fast = "segmenter" in how
    height = sized(4096, 40_000) if fast else 4096
    width = 40_000 if fast else sized(8192, 40_000)
    if rows := os.environ.get("RRFD_SCENE_ROWS"):
        height, width = int(rows), 40_000
    write_scene(scene := tmp_path / "scene.tif", height, width, layout)
    model = rrfd.RRFDClassifier().fit(textures(30, 64, classes=3), np.arange(30) % 3)
    rrfd.save(model, tmp_path / "classifier")
    rrfd.save(rrfd.Segmenter().fit(*painted_scene(512, 3, 3)), tmp_path / "segmenter")
    # The peak that the system reports to a parent would include the parent's own.
    code = (
        "from rrfd._cli.main import main\n"
        f"assert main('segment scene.tif {how} -o map.tif'.split()) == 0\n"
        "print(open('/proc/self/status').read().partition('VmHWM:')[2].split()[0])"
    )
    peak = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).split()[-1]
    scene.unlink()
    case = f"`rrfd segment {how}`, {height:,} × {width:,} RGB in {layout}, file to file"
    bound(f"{case}: peak memory", int(peak) * 1024 / 1e6, "MB", 1000)


def bench_a_map_larger_than_the_clusters_memory(bound):
    """Dask would kill a worker that passed its limit, and the job would then fail."""
    import dask.array as da
    from distributed import Client, LocalCluster

    model = rrfd.RRFDClassifier().fit(textures(30, 64), np.arange(30) % 3)
    blank = da.zeros((10240, 10240, 3), chunks=(1024, 1024, 3))
    image = blank.map_blocks(np.add, textures(1, 1024)[0])  # 2.5 GB of float64
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, memory_limit="1GB", **options) as cluster, Client(cluster):
        start = time.perf_counter()
        right = (rrfd.distributed.predict_map(model, image, output="indices") == 0).mean().compute()
        took = time.perf_counter() - start
    assert right > 0.9
    bound("Dask `predict_map`, a 2.5 GB image on two workers of 1 GB: time", took, "s", 120)
