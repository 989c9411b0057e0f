"""Measuring a saved defect detector on a test set."""

from functools import partial
from typing import Any

import numpy as np

from ..._learn.confusion import ClassFigures, count_confusion
from ..._reports.detector import write_detector_report
from ..._utils.text import Row
from ...datasets import load_defects
from ...evaluation import evaluate_detector
from ..detectors import inspection_of
from ..job import Job
from ..options import given
from ..reporting import REPORT, model_settings, page_of
from .figures import class_figures


def measure_detector(job: Job, detector: Any) -> Row:
    arguments = job.arguments
    threshold = detector.set_params(**given(arguments, "false_alarms")).threshold_
    paths, faulty, outlines = load_defects(arguments.folder)
    inputs = [arguments.folder, arguments.model, arguments.mask, *paths, *outlines]
    job.check_outputs((arguments.report, REPORT), inputs=inputs)
    work = partial(evaluate_detector, detector)
    columns = faulty, np.array(outlines, object)
    report, rows = job.on_usable(work, paths, *columns, check=detector._inspect)
    rates = {name: value for name, value in report._asdict().items() if name != "scores"}
    confusion = count_confusion(faulty[rows], report.scores > threshold, 2)
    figures = ClassFigures(np.array(["good", "faulty"]), confusion)
    result = {
        "folder": arguments.folder,
        "model": arguments.model,
        "images": len(rows),
        "faulty": int(faulty[rows].sum()),
        "threshold": round(threshold, 3),
        **{name: value for name, value in rates.items() if not np.isnan(value)},
        "accuracy": figures.accuracy,
        **class_figures(figures, confusion.sum(axis=1)),
    }
    if arguments.report is not None:
        page = page_of(job, arguments.folder, model_settings(job, detector))
        inspection = inspection_of(job, detector, [paths[row] for row in rows], report.scores)
        write_detector_report(page, inspection, faulty[rows], figures, result)
    return result
