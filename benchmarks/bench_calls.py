"""The calls that users make, with the default recipe and on one thread."""

import subprocess
import sys
from functools import cache, partial

import numpy as np
import peers
import pytest
from inputs import grey, mosaic, textures
from PIL import Image
from summary import INSTRUCTION_SETS

import rrfd
from rrfd import _core
from rrfd.evaluation import audit

CLASSES, BATCH = 10, 256
BATCH_TARGETS = {"avx512": 25, "avx2": 16, "baseline": 6}


def labelled(count, side):
    return textures(count, side, classes=CLASSES), np.arange(count) % CLASSES


@cache
def classifier(count=100, side=200):
    return rrfd.RRFDClassifier().fit(*labelled(count, side)).set_params(n_jobs=1)


@cache
def transformer(side):
    return rrfd.RRFDTransformer(n_jobs=1).fit(labelled(100, side)[0])


@cache
def unseen(side=200):
    return textures(BATCH, side, classes=CLASSES, seed=1)


def lbp_features(images, target):
    few = [grey(image) for image in images[:4]]
    call = lambda: [peers.lbp_histogram(image) for image in few]  # noqa: E731
    return {"three-scale LBP's features": (call, len(few), target)}


def lbp_codes(image, target):
    return {"three-scale LBP's codes": (partial(peers.lbp_codes, grey(image)), 1, target)}


@pytest.mark.parametrize("instruction_set", _core.AVAILABLE)
def bench_predict_a_batch(race, use_kernels, instruction_set):
    use_kernels(instruction_set)
    model = classifier.__wrapped__()  # a new one, which holds nothing made by other kernels
    name, rivals = (
        INSTRUCTION_SETS[instruction_set],
        lbp_features(unseen(), BATCH_TARGETS[instruction_set]),
    )
    case = f"`predict`, {BATCH} of 200 × 200 RGB, {name}"
    race(case, partial(model.predict, unseen()), BATCH, rivals, f"predict, a batch, {name}")


def bench_predict_one_image(race):
    one = unseen()[:1]
    call, rivals = partial(classifier().predict, one), lbp_features(one, 18)
    race("`predict`, one of 200 × 200 RGB", call, 1, rivals, "predict, one image")


def bench_predict_with_a_large_model(race):
    case = f"`predict`, {BATCH} of 200 × 200 RGB, 1,000 in training"
    race(case, partial(classifier(1000).predict, unseen()), BATCH, lbp_features(unseen(), None))


def bench_predict_a_strip(race):
    strip, square = textures(1, 128, 16384), textures(1, 1448)
    predict = classifier().predict
    rivals = {"the same, 1448 × 1448": (partial(predict, square), 1, 1 / 2)}
    race("`predict`, one of 128 × 16384 RGB", partial(predict, strip), 1, rivals)


def bench_predict_as_a_process(race, tmp_path):
    rrfd.save(classifier(), model := tmp_path / "model.rrfd")
    Image.fromarray(unseen()[0]).save(photo := tmp_path / "photo.png")

    def python(*arguments):
        return partial(subprocess.check_output, [sys.executable, *arguments])

    ours = python("-m", "rrfd", "predict", model, photo, "--jobs", "1")
    rivals = {"importing NumPy and Pillow": (python("-c", "import numpy, PIL.Image"), 1, 1 / 3.5)}
    race("`rrfd predict`, one file, the whole process", ours, 1, rivals, memory=False)


@pytest.mark.usefixtures("network")
@pytest.mark.parametrize(
    ("side", "name", "prepare", "count", "target"),
    [
        (224, "ResNet-18 in ONNX Runtime", peers.resnet18_call, 16, 25),
        (200, "DINOv2-small in bfloat16", peers.dinov2_call, 8, 85),
    ],
    ids=["resnet", "dinov2"],
)
def bench_vectors(race, side, name, prepare, count, target):
    images, size = unseen(side), f"{side} × {side}"
    call = partial(transformer(side).transform, images)
    rivals = {name: (prepare(images[:count]), count, target)}
    race(f"`RRFDTransformer`, {BATCH} of {size} RGB", call, BATCH, rivals, f"vectors, {size}")


def bench_vectors_of_windows(race):
    image, model = mosaic(1024), transformer(32)

    def ours():
        return model.transform(rrfd.describe_windows(image, 32, 8, n_jobs=1))

    case = "vectors of `describe_windows(image, 32, 8)`, 1024 × 1024 RGB"
    race(case, ours, 1, lbp_codes(image, 1 / 1.3))


@pytest.mark.parametrize("crop", [64, 16])
def bench_fine_map(race, crop):
    image = mosaic(1024)
    case = f"`predict_map(image, 16, 4)`, 1024 × 1024 RGB, trained on {crop} × {crop}"
    race(case, partial(classifier(side=crop).predict_map, image, 16, 4), 1, lbp_codes(image, 1))


def bench_describe_a_batch(race):
    call = partial(rrfd.describe, unseen(), n_jobs=1)
    rivals = peers.one_scale_lbp(unseen(), 15)
    race(f"`describe`, {BATCH} of 200 × 200 RGB", call, BATCH, rivals, "describe, a batch")


def bench_suggest(race):
    model, images = classifier(), unseen()
    rivals = {"`predict`": (partial(model.predict, images), BATCH, None)}
    case = f"`suggest`, 20 among {BATCH} of 200 × 200 RGB"
    race(case, partial(model.suggest, images, 20), BATCH, rivals)


def bench_audit(race):
    images, labels = labelled(BATCH, 200)
    describe = partial(rrfd.describe, images, local=True, n_jobs=1)
    call = partial(audit, images, labels, n_jobs=1)
    rivals = {"`describe(local=True)`": (describe, BATCH, None)}
    race(f"`audit`, {BATCH} of 200 × 200 RGB", call, BATCH, rivals)
