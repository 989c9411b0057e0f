"""A function in place of a progress bar."""

import threading

import numpy as np
import pytest
from textures import labelled, mosaic, strokes, texture

import rrfd
from rrfd._learn import training

IMAGES, LABELS = labelled(6)
SCENE, TRUTH = mosaic()
WIDE = np.tile(SCENE, (1, 24))
GOOD = [texture((64, 64), seed) for seed in range(8)]


def classifier(progress=False):
    return rrfd.RRFDClassifier(progress=progress).fit(IMAGES, LABELS)


def segmenter(progress=False):
    return rrfd.Segmenter(progress=progress).fit([SCENE], [strokes(TRUTH + 1, 3)])


def detector(progress=False):
    return rrfd.DefectDetector(progress=progress).fit(GOOD)


def of(make, method, *arguments):
    return lambda progress: getattr(make().set_params(progress=progress), method)(*arguments)


CALLS = {
    "describe": lambda progress: rrfd.describe(IMAGES, progress=progress),
    "describe_windows": lambda progress: rrfd.describe_windows(SCENE, 64, 64, progress=progress),
    "describe_regions": lambda progress: rrfd.describe_regions(SCENE, TRUTH + 1, progress=progress),
    "segment": lambda progress: rrfd.segment(WIDE, 3, progress=progress),
    "Evaluation": lambda progress: rrfd.evaluation.Evaluation(IMAGES, LABELS, progress=progress),
    "classifier.fit": classifier,
    "classifier.predict": of(classifier, "predict", IMAGES),
    "classifier.suggest": of(classifier, "suggest", IMAGES, 2),
    "classifier.predict_map": of(classifier, "predict_map", WIDE),
    "segmenter.fit": segmenter,
    "segmenter.predict_map": of(segmenter, "predict_map", WIDE),
    "detector.fit": detector,
    "detector.predict": of(detector, "predict", GOOD),
    "detector.anomaly_map": of(detector, "anomaly_map", WIDE),
    "detector.find": of(detector, "find", WIDE),
}


def reports_of(call):
    reports = []
    call(lambda done, total: reports.append((done, total, threading.current_thread())))
    done, totals, threads = zip(*reports, strict=True)
    assert set(threads) == {threading.current_thread()}
    return list(done), list(totals)


@pytest.mark.parametrize("name", CALLS)
def test_the_count_rises_from_zero_to_the_total(name, capsys):
    done, totals = reports_of(CALLS[name])
    assert done[0] == 0 and done == sorted(done) and done[-1] == totals[-1] > 0
    assert np.all(np.less_equal(done, totals))
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("name", CALLS)
def test_an_exception_from_the_function_stops_the_work(name):
    def cancel(done, total):
        if done:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        CALLS[name](cancel)


def test_a_fit_in_two_stages_counts_each_image_once(monkeypatch):
    monkeypatch.setattr(training, "LANDMARKS", 6)
    monkeypatch.setattr(training, "ANCHORS", 6)
    done, totals = reports_of(classifier)
    assert done == sorted(done) and 6 in done and set(totals) == {done[-1]} == {len(IMAGES)}


def test_an_unknown_total_is_none():
    done, totals = reports_of(lambda to: rrfd.describe((x for x in IMAGES), progress=to))
    assert done[-1] == len(IMAGES) and set(totals) == {None}


@pytest.mark.parametrize("make", [classifier, segmenter, detector])
def test_a_model_is_saved_without_its_function(make, tmp_path):
    model = make(lambda done, total: None)
    rrfd.save(model, tmp_path / "model.rrfd")
    assert rrfd.load(tmp_path / "model.rrfd").progress is False and callable(model.progress)
