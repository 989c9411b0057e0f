"""Measuring a saved segmenter on images and their label images."""

import os
from typing import Any

from ..._io.sources import source
from ..._reports.maps import LabelledScenes, write_segmenter_report
from ..._utils.text import Row
from ...datasets import pair_files
from ...evaluation import evaluate_segmenter
from ..job import Job
from ..options import given
from ..reporting import REPORT, model_settings, page_of
from .figures import class_figures, unknown_classes

_IMAGE_FOLDERS = ("images", "image", "imgs", "img")
_LABEL_FOLDERS = ("labels", "label", "masks", "mask", "annotations", "ground_truth", "gt")


def measure_segmenter(job: Job, segmenter: Any) -> Row:
    arguments = job.arguments
    folder, labels = arguments.folder, arguments.labels
    paths, label_paths = _pairs_within(folder) if labels is None else pair_files(folder, labels)
    inputs = [arguments.model, arguments.mask, *paths, *label_paths]
    job.check_outputs((arguments.report, REPORT), inputs=inputs)
    images = list(map(job.source, paths))
    label_images = [source(path, name="label image") for path in label_paths]
    report = evaluate_segmenter(segmenter, images, label_images)
    pixels = report.confusion.sum(axis=1)
    result = {
        "folder": folder,
        "model": arguments.model,
        "images": len(paths),
        "classes": int((pixels > 0).sum()),
        "pixels": int(pixels.sum()),
        "mean_iou": report.mean_iou,
        "accuracy": report.accuracy,
        **class_figures(report, report.class_images, pixels=pixels, iou=report.iou),
        **unknown_classes(report, len(segmenter.classes_)),
    }
    if arguments.report is not None:
        page = page_of(job, folder, model_settings(job, segmenter) | given(arguments, "labels"))
        model, unlabelled = segmenter._model, segmenter.unlabelled
        scenes = LabelledScenes(model, unlabelled, images, label_images, paths, job.n_jobs)
        write_segmenter_report(page, report, scenes, result)
    return result


def _pairs_within(folder: str) -> tuple[list[str], list[str]]:
    """The images and the label images of a folder that holds both, or whose ``test`` does."""
    if not os.path.exists(folder):
        raise FileNotFoundError(f"{folder} does not exist; give a folder of images and labels.")
    if not os.path.isdir(folder):
        raise ValueError(f"{folder} is one file; give its label image with --labels.")
    folder = _subfolder(folder, ("test",))
    images, labels = (_subfolder(folder, names) for names in (_IMAGE_FOLDERS, _LABEL_FOLDERS))
    try:
        return pair_files(images, images if labels == folder else labels)
    except ValueError as error:
        raise ValueError(f"{error} Or say where the label images are, with --labels.") from None


def _subfolder(folder: str, names: tuple[str, ...]) -> str:
    """The one that has one of these names, or else the folder itself."""
    named = (os.path.join(folder, x) for x in sorted(os.listdir(folder)) if x.lower() in names)
    found = list(filter(os.path.isdir, named))
    if len(found) > 1:
        raise ValueError(
            f"{folder} holds both {' and '.join(found)}; give the folder of images, and that of "
            "their label images with --labels."
        )
    return found[0] if found else folder
