"""``rrfd train``."""

from argparse import ArgumentParser
from functools import partial

import numpy as np

import rrfd

from ..._estimators.base import set_everywhere
from ..._features.describing import as_descriptors
from ..._storage.archive import saved
from ..._utils.text import Row
from ..job import Job
from ..labelled import add_labelled_arguments, chosen_method, copies_summary, list_folder
from ..options import add_force_option

_MODEL = saved("a saved model", "classifier", "paper classifier")


def add_arguments(parser: ArgumentParser) -> None:
    add_labelled_arguments(parser)
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="the file to write")
    add_force_option(parser)


def run(job: Job) -> Row:
    output, method = job.arguments.output, chosen_method(job.arguments)
    paths, labels, groups = list_folder(job.arguments)
    job.check_outputs((output, _MODEL), inputs=paths)
    model = method.estimator(job.n_jobs)
    columns = [labels] if groups is None or method.paper else [labels, groups]
    if method.paper or job.client:
        described, rows = job.describe_usable(paths, method.settings)
        model.fit(described, *(column[rows] for column in columns))
    else:  # it streams, so that a large folder's descriptors are never all held
        model.set_params(progress=job.progress)
        check = partial(as_descriptors, settings=method.settings, n_jobs=1)
        _, rows = job.on_usable(model.fit, paths, *columns, check=check)
    rrfd.save(set_everywhere(model, n_jobs=None, progress=False), output, force=job.arguments.force)
    result = {"model": output, "images": len(rows), "classes": len(model.classes_)}
    if method.paper:
        return result
    if not np.isnan(model.held_out_accuracy_):
        result["held_out_accuracy"] = model.held_out_accuracy_
    return result | copies_summary(model.near_copies_, model.single_specimen_classes_)
