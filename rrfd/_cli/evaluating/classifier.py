"""Measuring a saved classifier on a test set."""

import copy
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import rrfd

from ..._estimators.measuring import answers_of
from ..._features.describing import map_descriptors
from ..._features.descriptors import Descriptors
from ..._io.channels import common_channels
from ..._io.sources import Source
from ..._learn.classification_report import match_labels, report_labels
from ..._learn.likeness import plain_embedding
from ..._reports.classifier import Collection, Comparison, write_classifier_report
from ..._utils.blas import single_threaded_blas
from ..._utils.progress import Progress
from ..._utils.text import Row
from ..._utils.types import Codes, Vectors
from ..job import Job
from ..labelled import list_folder
from ..reporting import REPORT, album_of, model_settings, page_of
from .figures import class_figures, unknown_classes

Columns = list[NDArray[Any]]


def measure_classifier(job: Job, model: Any) -> Row:
    arguments, reader = job.arguments, _Reader(job, model)
    if arguments.training is not None and arguments.report is None:
        raise ValueError("--training gives the images that --report shows; give --report too.")
    paths, labels, _ = list_folder(arguments)
    training_paths, training_labels = _list_training(arguments)
    inputs = [arguments.folder, arguments.model, arguments.training, *paths, *training_paths]
    job.check_outputs((arguments.report, REPORT), inputs=inputs)

    work = reader.answers if arguments.report is None else reader.answers_and_vectors
    (answers, probabilities, *vectors), rows = reader.read(work, paths)
    report = report_labels(model.classes_, labels[rows], answers, probabilities)
    result = {
        "folder": arguments.folder,
        "model": arguments.model,
        "images": len(rows),
        "classes": len(np.unique(report.truth)),
        "accuracy": report.accuracy,
        **class_figures(report, report.confusion.sum(axis=1)),
        **unknown_classes(report, len(model.classes_)),
    }
    if arguments.report is None:
        return result

    tested = reader.collection(paths, rows, report.truth, *vectors)
    settings = model_settings(job, model)
    if arguments.training is None:
        right = np.flatnonzero(report.truth == report.predicted)
        comparison = Comparison("test", tested, tested, lambda _: right)
    else:
        vectors, rows = reader.read(lambda part: [reader.vectors(part)], training_paths)
        codes = match_labels(report.classes, training_labels[rows])[1]
        examples = reader.collection(training_paths, rows, codes, *vectors)
        comparison = Comparison("training", tested, examples, lambda _: np.arange(len(codes)))
        settings["training"] = arguments.training
    write_classifier_report(page_of(job, arguments.folder, settings), report, comparison, result)
    return result


def _list_training(arguments: Namespace) -> tuple[list[str], NDArray[Any]]:
    if arguments.training is None:
        return [], np.empty(0, str)
    return list_folder(Namespace(**vars(arguments) | {"folder": arguments.training}))[:2]


class _Reader:
    """Describes files as a classifier does, a few at a time, for both its answers and vectors."""

    def __init__(self, job: Job, model: Any) -> None:
        self._job = job
        if isinstance(model, rrfd.RRFDClassifier):
            self._model = copy.copy(model).set_params(progress=False)  # the bar is ours
            settings, self._embedding = model._model.settings, model._model.embedding
            recipe = settings.recipe.for_vectors
        else:
            self._model, kernel = model, model["kernel"]._model
            settings = replace(kernel.training.settings, local=job.arguments.report is not None)
            self._embedding = plain_embedding(kernel.training, kernel.illumination)
            recipe = settings.recipe.without("sketch", "swatch")
        self._settings = replace(settings, recipe=recipe)

    def read(
        self, work: Callable[[Descriptors], Columns], paths: list[str]
    ) -> tuple[Columns, Codes]:
        """The work's columns for the usable files, and their rows."""

        def on_all(images: list[Source], progress: Progress = False) -> Columns:
            with single_threaded_blas():
                parts = map_descriptors(work, images, self._settings, self._job.n_jobs, progress)
                return list(map(np.concatenate, zip(*parts, strict=True)))

        showing = partial(on_all, progress=self._job.progress)
        return self._job.on_usable(showing, paths, check=on_all)

    def answers(self, part: Descriptors) -> Columns:
        return list(answers_of(self._model, part))

    def vectors(self, part: Descriptors) -> Vectors:
        common_channels([part.channels, self._embedding.channels])
        return self._embedding.local(part)[0]

    def answers_and_vectors(self, part: Descriptors) -> Columns:
        return [*self.answers(part), self.vectors(part)]

    def collection(
        self, paths: list[str], rows: Codes, codes: Codes, vectors: Vectors
    ) -> Collection:
        album = album_of(self._job, [paths[row] for row in rows], self._settings.alpha)
        return Collection(album, codes, vectors)
