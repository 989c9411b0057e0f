"""``rrfd inspect``."""

import os
from argparse import ArgumentParser
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import rrfd

from ..._io.marks import MARKED, is_marked
from ..._learn.detector import Detector
from ..._reports.detector import write_inspection_report
from ..._scenes.defects import Defect
from ..._scenes.drawing import write_drawing
from ..._utils import threads
from ..._utils.blas import single_threaded_blas
from ..._utils.errors import ImageError
from ..._utils.progress import counted
from ..._utils.text import Row
from ..detectors import add_false_alarms_option, inspection_of, load_detector
from ..job import Job, list_files
from ..options import add_force_option, add_mask_options, add_scheduler_option
from ..reporting import REPORT, add_report_option, model_settings, page_of

_DEFECTS_FOUND = 3  # the exit code

Finding = tuple[float, list[Defect]]


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        f"The exit code is 0 if all is good, {_DEFECTS_FOUND} for defects, and 1 or 2 for errors."
    )
    parser.add_argument("model", help="a file from rrfd train --good")
    parser.add_argument(
        "images", nargs="+", help="files or folders, or one CSV of files and labels"
    )
    parser.add_argument("--maps", metavar="FOLDER", help="write each heat map there, as a TIFF")
    add_report_option(parser)
    add_false_alarms_option(parser)
    add_mask_options(parser)
    add_force_option(parser)
    add_scheduler_option(parser)


def run(job: Job) -> list[Row]:
    arguments, detector = job.arguments, load_detector(job)
    if arguments.maps and arguments.scheduler:
        raise ValueError("--maps writes on this machine; leave out --scheduler.")
    paths = list_files(arguments.images)
    maps = _map_paths(paths, arguments.maps) if arguments.maps else dict.fromkeys(paths)
    for folder in {os.path.dirname(path) for path in maps.values() if path}:
        os.makedirs(folder, exist_ok=True)
    outputs = [(arguments.report, REPORT), *((path, MARKED) for path in maps.values())]
    job.check_outputs(*outputs, inputs=[*maps, arguments.model, arguments.mask])
    found = _on_cluster(job, detector, paths) if job.client else _here(job, detector, maps)
    if arguments.report is not None:
        _write_report(job, detector, found)
    if any(defects for _, defects in found.values()):
        job.exit_code = _DEFECTS_FOUND
    threshold = detector.threshold_
    return [_row(path, *finding, threshold, arguments.style) for path, finding in found.items()]


def _write_report(job: Job, detector: Any, found: dict[str, Finding]) -> None:
    first, *others = job.arguments.images
    title = f"{first} and {len(others):,} more" if others else first
    scores = np.array([score for score, _ in found.values()])
    write_inspection_report(
        page_of(job, title, model_settings(job, detector)),
        inspection_of(job, detector, list(found), scores),
        [len(defects) for _, defects in found.values()],
    )


def _on_cluster(job: Job, detector: Any, paths: list[str]) -> dict[str, Finding]:
    work = partial(
        rrfd.distributed.predict,
        detector,
        client=job.client,
        method="_inspect",
        progress=job.progress,
    )
    findings, rows = job.on_usable(work, paths, check=detector._inspect)
    return {paths[row]: finding for row, finding in zip(rows, findings, strict=True)}


def _here(job: Job, detector: Any, maps: dict[str, Any]) -> dict[str, Finding]:
    arguments, threshold = job.arguments, detector.threshold_
    model: Detector = detector._model

    def inspect(path: str) -> Finding | ImageError:
        target = maps[path]
        keep = partial(write_drawing, path=target, force=arguments.force) if target else None
        try:
            alone = job.progress and len(maps) == 1
            return model.inspect(job.source(path), threshold, job.n_jobs, alone, keep)
        except ImageError as error:
            return error

    found = {}
    with single_threaded_blas():
        results = counted(threads.run(inspect, maps, job.n_jobs), job.progress, len(maps), "image")
        for path, result in zip(maps, results, strict=True):
            if isinstance(result, ImageError):
                job.report_skipped(str(result))
            else:
                found[path] = result
    return found


def _map_paths(paths: list[str], folder: str) -> dict[str, Any]:
    """Where each image's heat map goes. The images' folders are kept, and so their names differ."""
    within = Path(folder).resolve()

    def is_old_map(path: Path) -> bool:  # an earlier run may have left its maps among the images
        return path.resolve().is_relative_to(within) and is_marked(path)

    paths = [path for path in paths if not is_old_map(Path(path))]
    if not paths:
        raise ValueError(f"There are no images but the heat maps in {folder}.")
    places = {path: Path(os.path.abspath(path)) for path in paths}
    root = os.path.commonpath([place.parent for place in places.values()])
    stems = Counter(str(place.with_suffix("")).casefold() for place in places.values())
    maps = {}
    for path, place in places.items():
        stem = place.with_suffix("")
        name = stem if stems[str(stem).casefold()] == 1 else place
        maps[path] = f"{Path(folder, name.relative_to(root))}.tif"
    return maps


def _row(path: str, score: float, defects: list[Defect], threshold: float, style: str) -> Row:
    """JSON lists the defects. A table counts them, and gives the worst one's box."""
    row = {
        "file": path,
        "verdict": "faulty" if defects else "good",
        "score": score,
        "threshold": threshold,
    }
    if style == "json":
        return row | {"defects": [defect._asdict() for defect in defects]}
    box = defects[0].box if defects else [""] * 4
    sides = dict(zip(("top", "left", "bottom", "right"), box, strict=True))
    return row | {"defects": len(defects), "area": sum(d.area for d in defects), **sides}
