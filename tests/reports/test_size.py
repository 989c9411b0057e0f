"""Pages at their worst: 100,000 rows, 600 classes, noise for pictures, and names that swell."""

from collections.abc import Sequence

import numpy as np
import pytest

import rrfd
from rrfd._io.previews import ThinnedMap
from rrfd._io.raster import Raster
from rrfd._io.sources import source
from rrfd._learn.classification_report import report_answers
from rrfd._learn.confusion import ClassFigures, count_confusion
from rrfd._learn.segmentation_report import SegmentationReport
from rrfd._reports import detector, limits, maps, pictures
from rrfd._reports.audit import write_audit_report
from rrfd._reports.cases import Album
from rrfd._reports.classifier import Collection, Comparison, write_classifier_report
from rrfd._reports.page import Page
from rrfd.evaluation import Audit

ROWS, CLASSES = 100_000, 600
RANDOM = np.random.default_rng(0)
SWELLING = "'&\"" * 50
NAMES = [f"{row}{SWELLING}" for row in range(ROWS)]
LABELS = np.array(NAMES[:CLASSES])
TRUTH, PREDICTED = RANDOM.integers(CLASSES, size=(2, ROWS))


class Noise(Sequence):
    """Images that note which of them were asked for."""

    def __init__(self, side):
        self.pixels, self.asked = 255 * RANDOM.integers(2, size=(side, side, 3), dtype=np.uint8), []

    def __len__(self):
        return ROWS

    def __getitem__(self, row):
        self.asked.append(row)
        return source(self.pixels)


@pytest.fixture
def page(tmp_path, monkeypatch):
    """Each picture is padded to its limit, so the bound does not rest on what JPEG achieves."""
    encode, first = pictures.encode, {}

    def padded(colours, size):
        picture = first[size] = first.get(size) or encode(colours, size)
        assert len(picture.content) <= size.bytes
        return pictures.Jpeg(picture.content.ljust(size.bytes), picture.width, picture.height)

    for module in (pictures, detector, maps):
        monkeypatch.setattr(module, "encode", padded)
    settings = {"false_alarms": 0.05} | dict.fromkeys(NAMES[:999], SWELLING)
    return Page(tmp_path / "page.html", False, SWELLING * 99, settings)


def check(page, pictures):
    html = page.path.read_bytes()
    assert (len(html) < 10_000_000, html.count(b"<img")) == (True, pictures)
    assert b"left out" in html


def test_a_classifier(page, visit):
    report = report_answers(LABELS, np.arange(ROWS), TRUTH, PREDICTED, RANDOM.random(ROWS))
    noise = Noise(limits.THUMBNAIL.side)
    images = Collection(Album(noise, NAMES), TRUTH, RANDOM.random((ROWS, 4), np.float32))
    comparison = Comparison("training", images, images, lambda _: report.rows)
    result = {"accuracy": report.accuracy, "images": ROWS, "classes": CLASSES}
    write_classifier_report(page, report, comparison, result | {"unknown_classes": NAMES})
    check(page, 5 * limits.CASES)
    assert len(set(noise.asked)) == len(noise.asked) <= 5 * limits.CASES
    assert "30 most confused of the 600 classes" in visit(page.path)


def test_an_audit(page):
    likelier = LABELS[np.r_[PREDICTED[:50_000], TRUTH[50_000:]]]
    conflicts = np.arange(20_000).reshape(-1, 2)
    found = Audit(np.arange(ROWS), np.linspace(1, 0, ROWS), likelier, conflicts)
    write_audit_report(page, Album(Noise(limits.THUMBNAIL.side), NAMES), LABELS[TRUTH], found)
    check(page, 5 * limits.CASES + 2 * limits.CONFLICTS)


def test_a_detector(page):
    noise, scores, faulty = Noise(64), 1 + 2 * RANDOM.random(ROWS), TRUTH % 2 == 0
    model = rrfd.DefectDetector().fit(RANDOM.random((6, 64, 64, 3)))._model
    inspection = detector.Inspection(model, 2, noise, NAMES, scores, 1)
    detector.write_inspection_report(page, inspection, TRUTH)
    check(page, 2 * limits.PARTS)
    assert noise.asked == list(np.argsort(-scores)[: limits.PARTS])
    figures = ClassFigures(np.array(["good", "faulty"]), count_confusion(faulty, scores > 2, 2))
    detector.write_detector_report(page, inspection, faulty, figures, {})
    check(page, 2 * limits.PARTS)


def test_a_segmenter(page):
    noise, labels = Noise(64), 1 + np.indices((64, 64))[0] // 32
    model = rrfd.Segmenter().fit(noise.pixels, labels)._model
    confusion = count_confusion(TRUTH, PREDICTED, CLASSES)
    report = SegmentationReport(np.arange(CLASSES), confusion, TRUTH[:CLASSES], RANDOM.random(ROWS))
    scenes = maps.LabelledScenes(model, 0, noise, [source(labels)] * ROWS, NAMES, 1)
    maps.write_segmenter_report(page, report, scenes, {"images": ROWS})
    check(page, 4 * limits.MAPS)


def test_a_map(page):
    raster = Raster.open(Noise(limits.SCENE.side).pixels)
    thinned, numbers = ThinnedMap(raster.shape, 2000), np.arange(CLASSES)
    maps.write_map_report(page, raster, thinned, numbers, LABELS, 1 + numbers, 1)
    check(page, 2)
